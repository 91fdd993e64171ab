-- Each event's count, for a scope that takes cores whole.
SELECT event, sum(count) FROM totals WHERE :core IS NULL OR core = :core GROUP BY event;
