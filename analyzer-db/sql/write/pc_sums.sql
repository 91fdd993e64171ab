INSERT OR FAIL INTO _pc_sums (code, who, counts)
VALUES (:code, :who, :counts)
ON CONFLICT DO UPDATE SET counts = add_counts(counts, excluded.counts);
