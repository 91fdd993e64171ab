-- Where each function starts.
SELECT module, function, file, coalesce(pc, 0), coalesce(line, 0) FROM functions ORDER BY module, pc;
