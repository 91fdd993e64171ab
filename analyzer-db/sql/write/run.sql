INSERT INTO _run (
  program, sha256, board, config, version, status, exit_code, cycles, instructions, clock_hz, max_span, cores,
  bus_divider, trace, start_cycle, end_cycle, command, restored_at, reached_until
)
VALUES (
  :program, :sha256, :board, :config, :version, :status, :exit_code, :cycles, :instructions, :clock_hz, :max_span,
  :cores, :bus_divider, :trace, :start_cycle, :end_cycle, :command, :restored_at, :reached_until
);
