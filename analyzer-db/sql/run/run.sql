-- The one row of `run`.
SELECT * FROM run;
