INSERT OR FAIL INTO _samples (who, start_cycle, end_cycle, counts)
VALUES (:who, :start_cycle, :end_cycle, :counts);
