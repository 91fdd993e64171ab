INSERT INTO _interrupt_totals (
  core, intid, taken, min_latency, total_latency, max_latency, returned, total_handler_cycles, max_handler_cycles, tid
)
VALUES (
  :core, :intid, :taken, :min_latency, :total_latency, :max_latency, :returned, :total_handler_cycles,
  :max_handler_cycles, :tid
);
