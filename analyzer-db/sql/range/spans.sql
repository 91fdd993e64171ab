-- The spans that may have something in a range, each with the cycle of its first piece.
SELECT who, start + lead, base, pieces, transfers, calls FROM _spans WHERE start >= :start - :max_span AND start < :end;
