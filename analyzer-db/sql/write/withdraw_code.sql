DELETE FROM _code WHERE id IN (SELECT value FROM json_each(:ids));
