#!/usr/bin/env python3
"""Print each function's L1 data cache misses, from a pmusim database and with the standard library alone."""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

QUERY = """
SELECT
  function,
  sum(self) FILTER (WHERE event = 'L1D_CACHE_REFILL') AS misses,
  sum(self) FILTER (WHERE event = 'INST_RETIRED') AS instructions
FROM function_events
GROUP BY module, function
HAVING misses > 0 AND instructions > 0
ORDER BY misses DESC
LIMIT :top
"""


def misses_by_function(database: Path, top: int) -> list[tuple[str, int, int]]:
    read_only = f"{database.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(read_only, uri=True)) as connection:
        return connection.execute(QUERY, {"top": top}).fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("--top", type=int, default=10, help="how many functions")
    arguments = parser.parse_args()
    try:
        rows = misses_by_function(arguments.database, arguments.top)
    except sqlite3.Error as error:
        parser.error(f"{arguments.database}: {error}")
    print(f"{'misses':>12}  {'per 1000':>8}  function")
    for function, misses, instructions in rows:
        # A symbol may hold anything, terminal escapes included.
        name = function if function.isprintable() else ascii(function)
        print(f"{misses:12}  {1000 * misses / instructions:8.1f}  {name}")


if __name__ == "__main__":
    main()
