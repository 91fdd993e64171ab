-- How often each interrupt was taken on the scope's cores, its handler's cycles and its latency.
SELECT
  intid, sum(taken), total(total_handler_cycles) / sum(returned), max(max_handler_cycles),
  min(min_latency), total(total_latency) / sum(taken), max(max_latency)
FROM _interrupt_totals
WHERE (:core IS NULL OR core = :core)
  AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
GROUP BY intid
ORDER BY 2 DESC, intid;
