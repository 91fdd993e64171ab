-- Two plug-in metrics: pmusim report bare_metal.db --plugin docs/examples/metrics.sql
-- Each event and each cause in the cycle stack is a parameter, so these follow --core, --from and the other filters.

-- metric: memory_bound
-- unit: %
-- description: Cycles spent waiting for loads and stores.
SELECT 100 * (:LD_DEP_STALL + :ST_DEP_STALL) / :CPU_CYCLES;

-- metric: dram_wait
-- unit: cycles
-- description: The mean wait for a line from memory.
SELECT :load_dram / :L2D_CACHE_REFILL;
