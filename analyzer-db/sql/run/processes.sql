-- The name of each process and pool.
SELECT pid, name FROM processes;
