INSERT OR FAIL INTO _event_sets (id, event, count, period)
VALUES (:id, :event, :count, :period);
