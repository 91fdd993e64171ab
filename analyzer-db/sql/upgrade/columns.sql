-- The columns of a table, in order; none if there is no such table.
SELECT name FROM pragma_table_info(:table);
