INSERT INTO _findings (name, core, pid, cycle, code, message, advice, write_code)
VALUES (:name, :core, :pid, :cycle, :code, :message, :advice, :write_code);
