-- A comment before a public view or table, and one after each of its columns, becomes docs/database.md.
-- These columns mean the same everywhere, and need no comment:
--   core: The core's number, from 0.
--   el: The exception level, 0 to 3.
--   pid: The process (not the thread); 0 on bare metal.
--   tid: The thread, or a real-time kernel's task; 0 for other bare-metal code and for Linux's idle loop, and NULL in format 1.
--   module: The file name of a program or library, with `#2` added if two share it; `[unknown]` for code in none.
--   pc: An instruction's address in its module, as `objdump` shows it, wherever the module was loaded.
--   function: The demangled symbol. Stripped code with no [debug file](debug-files.md) has names such as `sub_4005d0`. Symbols of one name in one module count as one.
--   file: The source file, as the debug information names it.
--   line: The line in it, from 1. Code inlined from a system header has the line that called it.
--   event: A `name` in `events`.
--   count: How many times the event occurred.
--   cause: A `name` in `causes`.
--   cycles: A number of cycles.
--   start_cycle: The first cycle. Cycles are numbered from reset, on a clock that all cores share.
--   end_cycle: The cycle after the last.
--   self: What the function's own instructions counted.
--   inclusive: That, and what was counted in the functions that it called. Recursion counts once.
--   object: A data symbol, or in brackets the stack, a [block of the heap](analyzer.md#heap-objects), a section or a mapping.
--   span_start: With `span_bound`, the key for reading a window quickly.
--   span_bound: The row lies within this many cycles after `span_start`.

-- # The run

CREATE TABLE _run (
  program TEXT, sha256 TEXT, board TEXT, config TEXT, version TEXT, status TEXT, exit_code INTEGER,
  cycles INTEGER, instructions INTEGER, clock_hz INTEGER, max_span INTEGER, cores INTEGER, bus_divider INTEGER,
  trace INTEGER, start_cycle INTEGER, end_cycle INTEGER, command TEXT, restored_at TEXT, reached_until INTEGER
);

-- One row: what ran, on what, and how it ended.
CREATE VIEW run (
  program, -- The program's path, as given.
  sha256, -- The SHA-256 of the program's file.
  board, -- The board's name.
  config, -- The board with every setting resolved, as YAML.
  version, -- The version of pmusim.
  status, -- `exited`, `halted`, `passed`, `failed`, `limit`, `interrupted` or `fault`.
  exit_code, -- The guest's exit status, if it has one; 0 if it passed, and 1 if it failed.
  cycles, -- Recorded cycles. Each core's `cycle_stack` adds up to this.
  instructions, -- Recorded instructions, on all cores.
  clock_hz, -- Cycles in a second.
  max_span, -- The most cycles by which a row of `cycle_events` or `bus_transactions` follows its `span_start`.
  cores, -- The number of cores.
  bus_divider, -- BUS_CYCLES counts in the cycles whose number is a multiple of this.
  trace, -- 1 if the run had `--trace`.
  start_cycle, -- The first recorded cycle.
  end_cycle, -- The cycle after the last recorded one. Recording may have paused in between.
  command, -- The command line, as a JSON array of strings. Each `--env` has its key alone.
  restored_at, -- After `--restore`, the `--until` at which the checkpoint was saved; NULL if it does not say.
  reached_until -- 1 if the recording ended for good at `--until`, and so before the run did.
) AS SELECT * FROM _run;

CREATE TABLE _periods (core INTEGER, start_cycle INTEGER, end_cycle INTEGER, cycles INTEGER);

-- When each core was recorded. Divide by one core's cycles, and not by a range's length, to have a rate. Each stretch
-- has a row, but without `--trace` and past 4,096 stretches, those within one interval of `samples` may share one.
CREATE VIEW recorded_periods (
  core, start_cycle, end_cycle,
  cycles -- How many of its cycles were recorded. Those of the core with the most add up to `run.cycles`.
) AS SELECT core, start_cycle, end_cycle, cycles FROM _periods;

-- Events, causes and bus measures share one series of ids, below 256. A column named `counts` is a JSON array
-- with 256 * count + id for each one that is not zero. The ids change between releases, so read them from the file.
CREATE TABLE _events (
  id INTEGER PRIMARY KEY, code INTEGER, name TEXT UNIQUE, description TEXT, fidelity TEXT, recorded INTEGER
);
CREATE TABLE _causes (id INTEGER PRIMARY KEY, name TEXT UNIQUE, description TEXT, awake INTEGER);
CREATE TABLE _bus_measures (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE _bus_kinds (id INTEGER PRIMARY KEY, name TEXT, is_write INTEGER);
CREATE TABLE _who (id INTEGER PRIMARY KEY, core INTEGER, el INTEGER, pid INTEGER, tid INTEGER);

-- The catalog of events.
CREATE VIEW events (
  code, -- The number that selects it in PMEVTYPER; NULL for the model's own extra events.
  name, -- What the `event` column of other views holds.
  description, -- What it counts.
  fidelity, -- `exact` by definition, `modelled`, or `special`: zero unless something special happens.
  recorded -- 0 if `--events` left it out.
) AS SELECT code, name, description, fidelity, recorded FROM _events;

-- What a cycle can be spent on.
CREATE VIEW causes (
  name, -- What the `cause` column of other views holds.
  description, -- What the core was doing.
  awake -- 1 if CPU_CYCLES counts in such a cycle.
) AS SELECT name, description, awake FROM _causes;

CREATE TABLE _processes (pid INTEGER PRIMARY KEY, name TEXT);

-- The guest's processes, and the pools of `pooled_processes`.
CREATE VIEW processes (
  pid,
  name -- The last name that it had.
) AS SELECT pid, name FROM _processes;

CREATE TABLE _pooled_processes (pid INTEGER PRIMARY KEY, pool INTEGER);

-- Without `--trace`, many short processes share one profile of their code. Views that name a function, an instruction
-- or data have the pool's `pid` for them. `samples`, `cycle_stack` and `bus_totals` always have their own.
CREATE VIEW pooled_processes (
  pid,
  pool -- A `pid` from 1,000,000,000. It has the name that its processes share, or else `[other processes]`.
) AS SELECT pid, pool FROM _pooled_processes;

CREATE TABLE _totals (core INTEGER, event INTEGER, count INTEGER);

-- Each core's count of each recorded event, zeros too.
CREATE VIEW totals (core, event, count) AS
SELECT t.core, e.name, t.count FROM _totals AS t JOIN _events AS e ON e.id = t.event;

CREATE TABLE _cycle_stack (who INTEGER, cause INTEGER, cycles INTEGER);

-- Where every recorded cycle went. A core that was recorded for less time than another has the difference as `unrecorded`.
CREATE VIEW cycle_stack (core, el, pid, cause, cycles, tid) AS
SELECT w.core, w.el, w.pid, c.name, s.cycles, w.tid
FROM _cycle_stack AS s JOIN _who AS w ON w.id = s.who JOIN _causes AS c ON c.id = s.cause;

CREATE TABLE _samples (who INTEGER, start_cycle INTEGER, end_cycle INTEGER, counts TEXT);

-- Events over time. The interval is a power of two, which doubles as the run grows so that the rows stay few.
CREATE VIEW samples (core, el, pid, start_cycle, end_cycle, event, count, tid) AS
SELECT w.core, w.el, w.pid, s.start_cycle, s.end_cycle, e.name, j.value >> 8, w.tid
FROM _samples AS s
CROSS JOIN _who AS w ON w.id = s.who
CROSS JOIN json_each(s.counts) AS j
CROSS JOIN _events AS e ON e.id = j.value & 255;

-- The cycle stack over time, in the intervals of `samples`, without the causes that are not `awake`.
CREATE VIEW sample_stalls (core, el, pid, start_cycle, end_cycle, cause, cycles, tid) AS
SELECT w.core, w.el, w.pid, s.start_cycle, s.end_cycle, c.name, j.value >> 8, w.tid
FROM _samples AS s
CROSS JOIN _who AS w ON w.id = s.who
CROSS JOIN json_each(s.counts) AS j
CROSS JOIN _causes AS c ON c.id = j.value & 255;

CREATE TABLE _bus_totals (
  who INTEGER, kind INTEGER, transactions INTEGER, bytes INTEGER, cycles INTEGER, max_cycles INTEGER, dram_bytes INTEGER,
  dram_lost_cycles INTEGER
);

-- The reads of one of the board's masters, or its writes. Time is cut into frames of `frame_cycles` from reset. Each
-- moves `frame_bytes` in `frame_bursts` bursts of `burst_bytes`, the last of which may be short. The first starts with
-- the frame, and the rest follow `spacing` / 2^24 cycles apart. DRAM moves them at `channel` bytes a second. The last
-- four columns are sums over the bursts that were recorded.
CREATE TABLE _master_streams (
  master TEXT, kind TEXT, is_write INTEGER, frame_cycles INTEGER, frame_bytes INTEGER, frame_bursts INTEGER,
  burst_bytes INTEGER, spacing INTEGER, channel INTEGER, transactions INTEGER, bytes INTEGER, cycles INTEGER,
  max_cycles INTEGER
);

-- The traffic on the bus, with or without `--trace`. Where stretches share a row of `recorded_periods`, a master's
-- sums are an estimate.
CREATE VIEW bus_totals (
  core, el, pid,
  kind, -- As in `bus_transactions`.
  is_write, -- 1 for a write, 0 for a read.
  transactions, -- How many there were.
  bytes, -- What they carried.
  cycles, -- The sum of their latencies.
  max_cycles, -- The longest latency.
  dram_bytes, -- The bytes whose time they took in DRAM: at least 16 for a core's, and none if it went elsewhere. NULL in format 1.
  dram_lost_cycles, -- Those in which DRAM turned round or changed rows for them.
  master, -- As in `bus_transactions`.
  tid
) AS
SELECT
  w.core, w.el, w.pid, k.name, k.is_write, t.transactions, t.bytes, t.cycles, t.max_cycles, t.dram_bytes,
  coalesce(t.dram_lost_cycles, 0), NULL, w.tid
FROM _bus_totals AS t JOIN _who AS w ON w.id = t.who JOIN _bus_kinds AS k ON k.id = t.kind
UNION ALL
SELECT NULL, NULL, NULL, kind, is_write, transactions, bytes, cycles, max_cycles, bytes, 0, master, NULL
FROM _master_streams WHERE transactions > 0;

CREATE TABLE _interrupts (
  core INTEGER, intid INTEGER, raised_cycle INTEGER, taken_cycle INTEGER, return_cycle INTEGER, code INTEGER,
  tid INTEGER
);

-- The interrupts that the cores took. `module`, `pc` and `function` are those of the interrupted code. With `--trace`
-- it has them all. Without, it has the first 10,000, and for each core and `intid` the 100 with the longest latency
-- and the 100 with the longest handler, and each thread's worst of both.
CREATE VIEW interrupts (
  core,
  intid, -- Its number at the interrupt controller.
  raised_cycle, -- When it became pending.
  taken_cycle, -- When the core took it.
  return_cycle, -- When the handler returned; NULL if it never did.
  pc, module, function,
  tid -- The thread that it interrupted.
) AS
SELECT i.core, i.intid, i.raised_cycle, i.taken_cycle, i.return_cycle, c.pc, c.module, c.function, i.tid
FROM _interrupts AS i CROSS JOIN _named_code AS c ON c.id = i.code;

CREATE TABLE _interrupt_totals (
  core INTEGER, intid INTEGER, taken INTEGER, min_latency INTEGER, total_latency INTEGER, max_latency INTEGER,
  returned INTEGER, total_handler_cycles INTEGER, max_handler_cycles INTEGER, tid INTEGER
);

-- Figures over all interrupts, with or without `--trace`.
CREATE VIEW interrupt_totals (
  core,
  intid, -- As in `interrupts`.
  taken, -- How often the core took it.
  min_latency, -- The fewest cycles from pending to taken.
  total_latency, -- The sum of those cycles.
  max_latency, -- The most.
  returned, -- How often its handler returned.
  total_handler_cycles, -- The sum of the cycles from taken to that return.
  max_handler_cycles -- The most; NULL if it never returned.
) AS
SELECT
  core, intid, sum(taken), min(min_latency), sum(total_latency), max(max_latency), sum(returned),
  sum(total_handler_cycles), max(max_handler_cycles)
FROM _interrupt_totals GROUP BY core, intid;

CREATE TABLE _findings (
  name TEXT, core INTEGER, pid INTEGER, cycle INTEGER, code INTEGER, message TEXT, advice TEXT, write_code INTEGER
);

-- What the guest did that its author probably did not mean. `pmusim doctor` explains them.
CREATE VIEW findings (
  code, -- The kind of mistake, such as `caches-off`.
  core,
  cycle, -- When it first happened.
  pc,
  message, -- What happened.
  advice, -- How to mend it.
  pid, module, function, file, line,
  write_pc, -- For the checker's findings: the instruction that wrote the data, code or descriptor that `pc` used.
  write_module, -- That instruction's.
  write_function, -- That instruction's.
  write_file, -- That instruction's.
  write_line -- That instruction's.
) AS
SELECT
  f.name, f.core, f.cycle, c.pc, f.message, f.advice, f.pid, c.module, c.function, s.path, c.line,
  w.pc, w.module, w.function, (SELECT path FROM _files WHERE id = w.file), w.line
FROM _findings AS f CROSS JOIN _named_code AS c ON c.id = f.code LEFT JOIN _files AS s ON s.id = c.file
LEFT JOIN _named_code AS w ON w.id = f.write_code;
