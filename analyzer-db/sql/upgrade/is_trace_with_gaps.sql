-- Whether the run has a trace in which some cycles were not recorded.
SELECT trace AND cycles <> end_cycle - start_cycle FROM run;
