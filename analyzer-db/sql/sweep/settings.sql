-- Each point's settings, in the sweep file's order.
SELECT point, key, value FROM sweep_settings ORDER BY rowid;
