"""Fails if a row with small or global windows takes too many instructions for each byte.

It reads what `tensor-conform bench --port cuda-ptx --json` wrote.
"""

import argparse
import json
import sys
from pathlib import Path

MOST_PER_BYTE = 8


def has_target(window: list[int] | str | None) -> bool:
    """Windows of at most 3x3, and global ones."""
    if isinstance(window, list):
        return max(window) <= 3 and sum(extent > 1 for extent in window) <= 2
    return window == "global"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    path = parser.parse_args().rows
    try:
        costs = {
            row["name"]: row["ratios"]["instructions_per_byte"]
            for row in map(json.loads, path.read_text().splitlines())
            if has_target(row["window"])
        }
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"{path} does not hold the counts of cuda-ptx: {error!r}")
    if not costs:
        sys.exit(f"{path} has no row with windows of at most 3x3, or global ones")
    # A row that no kernel ran has not met the target.
    failures = [name for name, cost in costs.items() if not 0 < cost <= MOST_PER_BYTE]
    for name in sorted(failures, key=costs.__getitem__):
        print(f"{name}: {costs[name]:.2f} instructions for each byte")
    print(
        f"{len(costs) - len(failures)} of {len(costs)} rows take at most {MOST_PER_BYTE} "
        f"instructions for each byte; the most is {max(costs.values()):.2f}"
    )
    sys.exit(bool(failures))


main()
