INSERT INTO _pooled_processes (pid, pool)
VALUES (:pid, :pool);
