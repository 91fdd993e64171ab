INSERT OR FAIL INTO _summaries (level, start, who, function, counts)
VALUES (:level, :start, :who, :function, :counts);
