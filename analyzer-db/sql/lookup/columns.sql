-- Each column of each public table and view.
SELECT s.name, c.name FROM sqlite_schema AS s, pragma_table_info(s.name) AS c WHERE s.name NOT GLOB '_*';
