INSERT OR FAIL INTO _steps (id, instruction, at, cycles, cause, event_set)
VALUES (:id, :instruction, :at, :cycles, :cause, :event_set);
