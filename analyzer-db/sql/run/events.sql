-- The file's catalog of events, in order.
SELECT name, recorded, description FROM events ORDER BY code IS NULL, code, name;
