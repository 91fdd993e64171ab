-- Adds the profile of each process that has joined a pool to that of the pool. :moved is a JSON object with the
-- pool's `who` for each of theirs, such as {"4": 9, "5": 9}.

WITH moved AS MATERIALIZED (SELECT CAST(key AS INTEGER) AS who, value AS holder FROM json_each(:moved))
INSERT OR FAIL INTO _pc_sums (code, who, counts)
SELECT n.code, m.holder, n.counts FROM _pc_sums AS n CROSS JOIN moved AS m WHERE m.who = n.who
ON CONFLICT DO UPDATE SET counts = add_counts(counts, excluded.counts);

DELETE FROM _pc_sums WHERE who IN (SELECT CAST(key AS INTEGER) FROM json_each(:moved));

WITH moved AS MATERIALIZED (SELECT CAST(key AS INTEGER) AS who, value AS holder FROM json_each(:moved))
INSERT OR FAIL INTO _data_counts (code, who, object, id, count)
SELECT n.code, m.holder, n.object, n.id, n.count FROM _data_counts AS n CROSS JOIN moved AS m WHERE m.who = n.who
ON CONFLICT DO UPDATE SET count = count + excluded.count;

DELETE FROM _data_counts WHERE who IN (SELECT CAST(key AS INTEGER) FROM json_each(:moved));
