INSERT OR FAIL INTO _sources (file, line, text)
VALUES (:file, :line, :text);
