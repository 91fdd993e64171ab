-- Sets up a connection for queries, and reads the schema, which fails if the file is damaged.
PRAGMA cache_size = -65536;
PRAGMA temp_store = MEMORY;
SELECT count(*) FROM sqlite_schema;
