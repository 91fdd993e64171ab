-- Each table and view, with the statement that makes it.
SELECT name, type = 'view', sql FROM sqlite_schema WHERE type IN ('table', 'view');
