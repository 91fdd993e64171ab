INSERT INTO _bus_totals (who, kind, transactions, bytes, cycles, max_cycles)
VALUES (:who, :kind, :transactions, :bytes, :cycles, :max_cycles);
