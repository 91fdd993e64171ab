-- # Threads

CREATE TABLE _threads (tid INTEGER, pid INTEGER, name TEXT, PRIMARY KEY (tid, pid)) WITHOUT ROWID;

-- The guest's threads, and the pools of `pooled_threads`.
CREATE VIEW threads (
  pid, tid,
  name -- The last name that it had.
) AS SELECT pid, tid, name FROM _threads;

CREATE TABLE _pooled_threads (tid INTEGER PRIMARY KEY, pool INTEGER);

-- Without `--trace`, many short threads share one profile of their code, as the processes of `pooled_processes` do.
CREATE VIEW pooled_threads (
  tid,
  pool -- A `tid` from 2,000,000,000, or for a thread of a pooled process, the `pid` of that pool.
) AS
SELECT t.tid, coalesce(p.pool, own.pool)
FROM _threads AS t LEFT JOIN _pooled_processes AS p USING (pid) LEFT JOIN _pooled_threads AS own USING (tid)
WHERE coalesce(p.pool, own.pool) IS NOT NULL;

CREATE TABLE _waits (
  tid INTEGER, reason TEXT, object TEXT, stack TEXT, cycles INTEGER, count INTEGER, waker INTEGER, pid INTEGER,
  max_cycles INTEGER
);

-- The time for which threads did not run: each wait that began while recording, up to the last recorded cycle at most.
-- A booted kernel's own threads are left out. Past 10,000 rows of blocked time or 2,000 of `runnable`, new ones have no
-- `object`, `stack` or `waker`, and past twice that no `tid` or `pid`.
CREATE VIEW waits (
  tid,
  reason, -- `runnable`, with no core to run on. On a futex: `lock`, `condition`, `join`, `barrier`, `semaphore` or just `futex`. Else `pipe`, `socket`, `file`, `file_lock`, `poll`, `sleep`, `child`, `signal`, `stopped` or `other`. For a real-time kernel's task, also `queue`, `event` or `memory`.
  object, -- A futex's or a task's variable and field, or its object and address; a descriptor, as `fd 3`; for `other`, the system call.
  stack, -- The innermost 64 calls in progress, outermost first, with `;` between. The kernel's end in `_[k]`.
  cycles, -- Their sum.
  count, -- How many such waits there were.
  waker, -- The `tid` of the thread that ended them; NULL for a timer or an interrupt.
  pid,
  max_cycles -- The longest.
) AS SELECT * FROM _waits;

CREATE TABLE _system_calls (
  pid INTEGER, tid INTEGER, name TEXT, count INTEGER, cycles INTEGER, waiting_cycles INTEGER, max_cycles INTEGER
);

-- The system calls that began while recording. Past 20,000 rows, new ones have no `pid` or `tid`.
CREATE VIEW system_calls (
  pid, tid,
  name, -- Such as `openat`.
  count, -- How many there were.
  cycles, -- From each call to its return, summed.
  waiting_cycles, -- Those of them that are in `waits`.
  max_cycles -- The longest.
) AS SELECT * FROM _system_calls;

CREATE TABLE _sharing (
  cache_line INTEGER, who INTEGER, code INTEGER, address INTEGER, bytes INTEGER, is_write INTEGER, object TEXT, field TEXT,
  caller INTEGER, accesses INTEGER, moves INTEGER, true_moves INTEGER, false_moves INTEGER, cycles INTEGER
);

-- Who uses the lines that move between cores. A line *moves* when a core reads it from another that has written it, or
-- takes it from another to write it. Each core's next 255 accesses to it are then counted. The costliest lines have
-- 20,000 rows in all and 1,024 each; a row with only sums has the rest of a line, or with no `cache_line`, all others.
CREATE VIEW sharing (
  cache_line, -- Its physical address.
  address, -- The virtual address of the access.
  bytes, -- Its size within the line.
  object,
  field, -- For a symbol: its field by DWARF, as `stats.slots[2].hits`, or else its offset, as `stats+8`.
  is_write, -- 1 for a write, 0 for a read.
  accesses, -- How many there were.
  moves, -- Those that were the first after the line moved to their core.
  true_moves, -- Those moves after which the core used a byte that another thread had written, or wrote one that it had used.
  false_moves, -- Those after which it did not. A line's first move is neither, nor is one that follows a thread to another core.
  cycles, -- Those for which the accesses waited.
  core, el, pid, tid, module, pc, function, file, line,
  caller, -- For an access in the C or C++ library, or in an atomic's helper: the function of the program that called it.
  caller_file, -- The `file` of that call.
  caller_line -- Its `line`.
) AS
SELECT
  s.cache_line, s.address, s.bytes, s.object, s.field, s.is_write, s.accesses, s.moves, s.true_moves, s.false_moves,
  s.cycles, w.core, w.el, w.pid, w.tid, m.name, c.pc, f.name, p.path, c.line, cf.name, cp.path, cc.line
FROM _sharing AS s
LEFT JOIN _who AS w ON w.id = s.who
LEFT JOIN _code AS c ON c.id = s.code
LEFT JOIN _functions AS f ON f.id = c.function
LEFT JOIN _modules AS m ON m.id = c.module
LEFT JOIN _files AS p ON p.id = c.file
LEFT JOIN _code AS cc ON cc.id = s.caller
LEFT JOIN _functions AS cf ON cf.id = cc.function
LEFT JOIN _files AS cp ON cp.id = cc.file;
