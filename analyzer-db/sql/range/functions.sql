-- Each function, by id.
SELECT module, function FROM _named_functions ORDER BY id;
