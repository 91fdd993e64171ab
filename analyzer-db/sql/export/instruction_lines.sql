-- The source line and disassembly of the instructions of one function.
SELECT pc, file, coalesce(line, 0), coalesce(text, '')
FROM instructions
WHERE module = :module AND function = :function;
