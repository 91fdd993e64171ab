INSERT OR FAIL INTO _shapes (id, function, pc, steps)
VALUES (:id, :function, :pc, :steps);
