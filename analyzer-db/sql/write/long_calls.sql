INSERT OR FAIL INTO _long_calls (level, start, id, who, cycles, inactive, depth, function)
VALUES (:level, :start, :id, :who, :cycles, :inactive, :depth, :function);
