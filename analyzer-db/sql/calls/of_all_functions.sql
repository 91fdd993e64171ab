-- How long the calls of each function took, and whether none of them returned.
SELECT
  module, function, calls, min_cycles, mean_cycles, max_cycles, max_start_cycle, max_end_cycle, max_core,
  unfinished >= calls
FROM function_calls
WHERE max_cycles IS NOT NULL;
