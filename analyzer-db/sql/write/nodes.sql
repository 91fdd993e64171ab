INSERT OR FAIL INTO _nodes (id, parent, depth, who, function, calls, counts)
VALUES (:id, :parent, :depth, :who, :function, :calls, :counts);
