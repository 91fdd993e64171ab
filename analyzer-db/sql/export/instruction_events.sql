-- What the instructions of one function counted in the scope, of a JSON array of events.
SELECT pc, event, count
FROM pc_events
WHERE module = :module AND function = :function AND +event IN (SELECT value FROM json_each(:events))
  -- Without `likelihood`, SQLite would test these first, though they seldom drop a row.
  AND likelihood(:core IS NULL OR core = :core, 1.0) AND likelihood(:el IS NULL OR el = :el, 1.0)
  AND likelihood(:pids IS NULL OR pid IN (SELECT value FROM json_each(:pids)), 1.0);
