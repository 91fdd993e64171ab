INSERT INTO _findings (name, core, pid, cycle, code, message, advice)
VALUES (:name, :core, :pid, :cycle, :code, :message, :advice);
