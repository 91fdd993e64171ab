-- A plug-in query: pmusim query bare_metal.db missing_loads --plugin docs/examples/missing_loads.sql

-- query: missing_loads
-- description: The instructions that miss L1 in most of their accesses.
-- parameter: least = 1000
WITH accesses AS (
  SELECT
    module, pc,
    sum(count) FILTER (WHERE event = 'L1D_CACHE_REFILL') AS misses,
    sum(count) FILTER (WHERE event = 'L1D_CACHE') AS lookups
  FROM pc_events
  WHERE :core IS NULL OR core = :core
  GROUP BY module, pc
)
SELECT misses, round(100.0 * misses / lookups, 1) AS percent, function, line, text
FROM accesses JOIN instructions USING (module, pc)
WHERE misses >= :least AND 2 * misses > lookups
ORDER BY misses DESC;
