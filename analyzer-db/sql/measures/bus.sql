-- The scope's bus transactions, bytes read, bytes written and latency; no row if it has none.
SELECT sum(transactions), sum(bytes * (1 - is_write)), sum(bytes * is_write), sum(cycles)
FROM bus_totals
WHERE (:core IS NULL OR core = :core) AND (:el IS NULL OR el = :el)
  AND (:pids IS NULL OR pid IN (SELECT value FROM json_each(:pids)))
HAVING count(*) > 0;
