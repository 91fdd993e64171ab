-- Each point's events.
SELECT point, event, count FROM sweep_totals ORDER BY rowid;
