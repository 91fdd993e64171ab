INSERT OR FAIL INTO _pc_sums (code, who, counts)
VALUES (:code, :who, :counts)
ON CONFLICT DO UPDATE SET counts = (
  SELECT json_group_array(merged) FROM (
    SELECT (sum(value >> 8) << 8) | (value & 255) AS merged
    FROM (SELECT value FROM json_each(_pc_sums.counts) UNION ALL SELECT value FROM json_each(excluded.counts))
    GROUP BY value & 255
  )
);
