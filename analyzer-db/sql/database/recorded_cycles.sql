-- How many cycles the run recorded.
SELECT cycles FROM run;
