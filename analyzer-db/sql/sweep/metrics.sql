-- Each point's metrics.
SELECT point, name, value, unit, description FROM sweep_metrics ORDER BY rowid;
