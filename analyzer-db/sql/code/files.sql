-- The source files that the code came from.
SELECT DISTINCT file FROM instructions WHERE file NOT NULL;
