INSERT OR FAIL INTO _exceptions (
  core, el, target_el, kind, code, taken, first_cycle, first_syndrome, first_address, returned, total_handler_cycles,
  max_handler_cycles, tid
)
VALUES (
  :core, :el, :target_el, :kind, :code, :taken, :first_cycle, :first_syndrome, :first_address, :returned,
  :total_handler_cycles, :max_handler_cycles, :tid
);
