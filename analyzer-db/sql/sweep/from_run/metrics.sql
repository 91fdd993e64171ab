-- A run's metrics, as rows of `sweep_metrics`.
SELECT :point AS point, name, value, unit, description FROM metrics;
