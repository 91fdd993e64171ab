-- The pool of each process that is in one.
SELECT pid, pool FROM pooled_processes;
