-- One step.
SELECT instruction, at, cycles, cause, event_set FROM _steps WHERE id = :id;
