-- # Why interrupts waited, and other exceptions

CREATE TABLE _interrupt_delays (
  core INTEGER, intid INTEGER, raised_cycle INTEGER, taken_cycle INTEGER, reason TEXT, behind INTEGER, code INTEGER,
  cycles INTEGER, tid INTEGER
);

-- The [parts](interrupts.md#why-an-interrupt-waited) of each wait in `interrupts` and `pending_interrupts`. Their
-- `cycles` add up to that wait. `pc` and what follows it are those of the instruction that began the part, and are
-- NULL if none did.
CREATE VIEW interrupt_delays (
  core,
  intid, -- As in `interrupts`.
  raised_cycle, -- When it became pending.
  taken_cycle, -- When the core took it; NULL if it was still pending when the recording ended.
  reason, -- `disabled`, `priority`, `handler`, `daif`, `level` or `entry`.
  behind, -- For `handler`, the `intid` that was being served, if it is known.
  cycles, pc, module, function, file, line,
  tid -- As in `interrupts`; NULL if it was still pending.
) AS
SELECT
  d.core, d.intid, d.raised_cycle, d.taken_cycle, d.reason, d.behind, d.cycles, c.pc, c.module, c.function, s.path, c.line,
  d.tid
FROM _interrupt_delays AS d LEFT JOIN _named_code AS c ON c.id = d.code LEFT JOIN _files AS s ON s.id = c.file;

CREATE TABLE _interrupt_delay_totals (
  core INTEGER, intid INTEGER, reason TEXT, behind INTEGER, code INTEGER, delayed INTEGER, cycles INTEGER,
  max_cycles INTEGER, tid INTEGER
);

-- Those parts summed over all interrupts that were taken, with or without `--trace`. For each core and `intid`,
-- `cycles` adds up to `interrupt_totals.total_latency`.
CREATE VIEW interrupt_delay_totals (
  core,
  intid, -- As in `interrupts`.
  reason, -- As in `interrupt_delays`.
  behind, -- As in `interrupt_delays`.
  delayed, -- How many interrupts had this part.
  cycles,
  max_cycles, -- The longest that it held one.
  pc, module, function, file, line,
  tid -- As in `interrupts`.
) AS
SELECT
  d.core, d.intid, d.reason, d.behind, d.delayed, d.cycles, d.max_cycles, c.pc, c.module, c.function, s.path, c.line,
  d.tid
FROM _interrupt_delay_totals AS d LEFT JOIN _named_code AS c ON c.id = d.code LEFT JOIN _files AS s ON s.id = c.file;

CREATE TABLE _pending_interrupts (
  core INTEGER, intid INTEGER, raised_cycle INTEGER, cycles INTEGER, lost_pulses INTEGER
);

-- The interrupts that were pending at the controller when the recording ended. `interrupt_delays` says why.
CREATE VIEW pending_interrupts (
  core,
  intid, -- As in `interrupts`.
  raised_cycle, -- When it became pending.
  cycles, -- How long it had waited.
  lost_pulses -- The pulses that it has lost since it was last taken. They are not in the view `lost_pulses`.
) AS SELECT * FROM _pending_interrupts;

CREATE TABLE _lost_pulses (intid INTEGER PRIMARY KEY, pulses INTEGER, max_pulses INTEGER);

-- The [pulses that were lost](interrupts.md#lost-and-pending-interrupts) because an earlier one was still pending.
CREATE VIEW lost_pulses (
  intid, -- As in `interrupts`.
  pulses, -- How many.
  max_pulses -- The most between two runs of its handler.
) AS SELECT * FROM _lost_pulses;

CREATE TABLE _exceptions (
  core INTEGER, el INTEGER, target_el INTEGER, kind TEXT, code INTEGER, taken INTEGER, first_cycle INTEGER,
  first_syndrome INTEGER, first_address INTEGER, returned INTEGER, total_handler_cycles INTEGER,
  max_handler_cycles INTEGER, tid INTEGER
);

-- The synchronous exceptions that the cores took, summed for each kind, instruction and thread. A call of the
-- built-in PSCI or of semihosting is none.
CREATE VIEW exceptions (
  core, el,
  target_el, -- The level that took them; NULL where pmusim emulates the kernel.
  kind, -- The name of their class in ESR_ELx, such as `svc`, `data abort` or `floating point`.
  taken, -- How many.
  first_cycle, -- When the first was taken.
  first_syndrome, -- Its ESR_ELx.
  first_address, -- For an abort, the address on which the first one faulted.
  returned, -- How often the handler returned.
  total_handler_cycles, -- The sum of the cycles from taken to that return.
  max_handler_cycles, -- The most; NULL if it never returned.
  pc, module, function, file, line,
  tid -- The thread that was running, or its pool in `pooled_threads`.
) AS
SELECT
  e.core, e.el, e.target_el, e.kind, e.taken, e.first_cycle, e.first_syndrome, e.first_address, e.returned,
  e.total_handler_cycles, e.max_handler_cycles, c.pc, c.module, c.function, s.path, c.line, e.tid
FROM _exceptions AS e CROSS JOIN _named_code AS c ON c.id = e.code LEFT JOIN _files AS s ON s.id = c.file;
