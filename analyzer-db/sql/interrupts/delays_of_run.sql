-- For each interrupt and reason: the cycles of latency, the longest part, and the instruction that began that one.
SELECT intid, reason, sum(cycles), max(max_cycles), behind, module, function, pc
FROM interrupt_delay_totals
WHERE (:core IS NULL OR core = :core)
  AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
GROUP BY intid, reason
ORDER BY intid, 3 DESC, reason;
