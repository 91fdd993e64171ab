INSERT OR FAIL INTO _totals (core, event, count)
VALUES (:core, :event, :count);
