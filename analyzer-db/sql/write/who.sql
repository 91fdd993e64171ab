INSERT INTO _who (id, core, el, pid)
VALUES (:id, :core, :el, :pid);
