INSERT OR FAIL INTO _pc_counts (code, who, id, count)
VALUES (:code, :who, :id, :count)
ON CONFLICT DO UPDATE SET count = count + excluded.count;
