INSERT OR FAIL INTO _data_counts (code, who, object, id, count)
VALUES (:code, :who, :object, :id, :count)
ON CONFLICT DO UPDATE SET count = count + excluded.count;
