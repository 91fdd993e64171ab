-- What the doctor found, in order of time.
SELECT
  code, message, advice, core, cycle, pid, (SELECT p.name FROM processes AS p WHERE p.pid = f.pid AND f.pid <> 0),
  module, function, pc, write_module, write_function, write_pc
FROM findings AS f
ORDER BY cycle;
