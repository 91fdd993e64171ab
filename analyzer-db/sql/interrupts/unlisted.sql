-- How many interrupts have no row in `interrupts`.
SELECT coalesce(sum(taken), 0) - (SELECT count(*) FROM interrupts) FROM interrupt_totals;
