-- Whether the run had `--trace`.
SELECT trace FROM run;
