INSERT OR FAIL INTO _frames (id, function, depth)
VALUES (:id, :function, :depth);
