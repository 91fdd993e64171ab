INSERT OR FAIL INTO _idle (who, start_cycle, end_cycle, cause)
VALUES (:who, :start_cycle, :end_cycle, :cause);
