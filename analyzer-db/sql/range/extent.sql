-- What it takes to decode the trace: its cycles, its longest span, and its bus clock if BUS_CYCLES was recorded.
SELECT
  start_cycle, end_cycle, max_span, max(bus_divider, 1), (SELECT recorded FROM events WHERE name = 'BUS_CYCLES')
FROM run;
