-- The instructions of one function. With an outer join for their source, SQLite would first copy all of `sources`.
SELECT
  pc, text, inlined, file, line,
  (SELECT s.text FROM sources AS s WHERE s.file = i.file AND s.line = i.line),
  (SELECT m.reason FROM missing_sources AS m WHERE m.file = i.file)
FROM instructions AS i
WHERE i.module = :module AND i.function = :function;
