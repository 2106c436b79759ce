"""bench_table.py PEER.jsonl...

Prints the table of `bench-hosts`. Each file has the rows of one launch of `tensor-conform bench`,
and is named after its peer. Times are compared only within a launch, where the two sides ran in
alternation. The speed-up over the better peer is thus the least of the launches' speed-ups.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def speed_up(row: Row) -> float:
    return float(row["peer_us"] / row["us"])


def print_operation(name: str, peers: list[str], sizes: dict[str, list[Row]]) -> None:
    first = next(iter(sizes.values()))[0]
    print(f"\n{name}: {first['ranks']} ranks on {first['hosts']} hosts")
    sides = "".join(f"{side:>11}" for side in ["libtensor", *peers])
    print(f"{'':8}{'microseconds':>{len(sides)}}{'':10}{'link bytes / size':>{len(sides)}}")
    print(f"{'size':8}{sides}{'speed-up':>10}{sides}")
    gains = {}
    for size, rows in sizes.items():
        least = min(rows, key=speed_up)
        gains[size] = speed_up(least)
        times = [least["us"], *(row["peer_us"] for row in rows)]
        traffic = [least["link_bytes"], *(row["peer_link_bytes"] for row in rows)]
        print(
            f"{size:8}"
            + "".join(f"{time:11.1f}" for time in times)
            + f"{gains[size]:10.2f}"
            + "".join(f"{count / least['bytes']:11.2f}" for count in traffic)
        )
    worst = min(gains, key=gains.__getitem__)
    labels = list(gains)
    print(
        f"geometric mean {statistics.geometric_mean(gains.values()):.2f}"
        f" ({labels[0]} to {labels[-1]}, {len(labels)} of the sizes);"
        f" worst {gains[worst]:.2f} at {worst}"
    )


def main(paths: list[Path]) -> None:
    operations: dict[str, dict[str, list[Row]]] = {}
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            if "peer_link_bytes" not in row:
                sys.exit(f"bench-hosts: {row['name']} is not a collective with a peer")
            name, size = row["name"].rsplit(".", 1)
            operations.setdefault(name, {}).setdefault(size, []).append(row)
    for name, sizes in operations.items():
        print_operation(name, [path.stem for path in paths], sizes)


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
