"""Run all benchmarks, or the named ones, and print their tables. Exits with 1 if one misses."""

import importlib
import sys

from harness import show

BENCHMARKS = ["maps", "engine", "distances", "grouping", "ranking", "reading", "assessment"]
BENCHMARKS += ["command_line", "large", "calibration", "models", "designs", "regions", "unfolding"]
BENCHMARKS += ["sweep", "app"]


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {', '.join(unknown)}. Choose from {BENCHMARKS}.")
    shown = []
    for name in names or BENCHMARKS:
        print(f"\n{name}\n\n| Job | Measured | Target | |\n|---|---|---|---|", flush=True)
        shown += show(importlib.import_module(name).rows())
    return any(row.holds is not None and not row.holds for row in shown)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
