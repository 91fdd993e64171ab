-- Every function that the database mentions.
SELECT module, function FROM functions ORDER BY function, module;
