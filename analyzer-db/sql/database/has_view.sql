-- A row if there is a table or view of this name.
SELECT 1 FROM pragma_table_info(:name);
