-- Each inlined function, with each function that holds it.
SELECT DISTINCT inlined, function FROM instructions WHERE inlined IS NOT NULL ORDER BY function;
