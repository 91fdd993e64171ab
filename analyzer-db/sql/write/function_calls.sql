INSERT OR FAIL INTO _function_calls (
  function, calls, min_cycles, mean_cycles, max_cycles, max_start_cycle, max_end_cycle, max_core, unfinished
)
VALUES (
  :function, :calls, :min_cycles, :mean_cycles, :max_cycles, :max_start_cycle, :max_end_cycle, :max_core, :unfinished
);
