-- How often each interrupt was taken on the scope's cores, its handler's cycles and its latency.
SELECT
  intid, sum(taken), total(total_handler_cycles) / sum(returned), max(max_handler_cycles),
  min(min_latency), total(total_latency) / sum(taken), max(max_latency)
FROM interrupt_totals
WHERE :core IS NULL OR core = :core
GROUP BY intid
ORDER BY 2 DESC, intid;
