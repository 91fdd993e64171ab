INSERT OR REPLACE INTO _processes (pid, name)
VALUES (:pid, :name);
