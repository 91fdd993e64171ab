INSERT OR FAIL INTO _code (id, module, pc, function, word, text, file, line, inlined)
VALUES (:id, :module, :pc, :function, :word, :text, :file, :line, :inlined);
