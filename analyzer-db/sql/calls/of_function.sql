-- How long the calls of one function took, in the columns of of_all_functions.sql.
SELECT
  module, function, calls, min_cycles, mean_cycles, max_cycles, max_start_cycle, max_end_cycle, max_core,
  unfinished >= calls
FROM function_calls
WHERE module = :module AND function = :function AND max_cycles IS NOT NULL;
