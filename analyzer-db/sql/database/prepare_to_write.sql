-- Sets up a connection to a draft, which is thrown away on any failure and so needs no journal.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -2048;
PRAGMA temp_store = MEMORY;
BEGIN;
