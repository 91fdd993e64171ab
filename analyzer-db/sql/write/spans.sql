INSERT OR FAIL INTO _spans (start, lead, who, base, pieces, transfers, calls)
VALUES (:start, :lead, :who, :base, :pieces, :transfers, :calls);
