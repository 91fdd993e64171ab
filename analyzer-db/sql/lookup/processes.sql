-- Every pid, with its name if it has one.
SELECT pid, name FROM processes
UNION
SELECT pid, '' FROM cycle_stack WHERE pid NOT IN (SELECT pid FROM processes);
