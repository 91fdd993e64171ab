-- One instruction, in the columns of of_function.sql.
SELECT
  pc, text, inlined, file, line,
  (SELECT s.text FROM sources AS s WHERE s.file = i.file AND s.line = i.line),
  (SELECT m.reason FROM missing_sources AS m WHERE m.file = i.file)
FROM instructions AS i
WHERE i.pc = :pc AND i.module = :module;
