#!/usr/bin/env python3
"""Usage: plot_pooling.py ROWS.json PLOT.svg

Prints the rows of `tensor-conform bench --json` as Markdown tables: each fixed row, and the drawn
rows by their kind. Draws the `pool.` rows, if there are any.
"""

import json
import math
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

LEFT, WIDTH, TOP, LINE = 270, 480, 56, 13
TICKS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
OURS, PEER = "#1f6fb2", "#d9730d"


@dataclass
class Row:
    name: str
    us: float
    floor_us: float
    peer_us: float | None  # The fastest peer's.
    peer: str
    jit_us: float | None  # That of a peer's JIT code.
    task: str  # Such as "forward" or "gradient".
    kind: str

    def field(self, place: int) -> str:
        """Of a pooling row: 0 is its group, then come its mode, type, layout and layer."""
        return self.name.split(".")[place].removeprefix("channels_")

    @property
    def over_floor(self) -> float:
        return self.us / self.floor_us


def read_rows(path: str) -> list[Row]:
    rows = []
    for line in Path(path).read_text().splitlines():
        row = json.loads(line)
        if "ranks" not in row:
            jit = [peer["us"] for peer in row.get("peers", {}).values() if peer["grade"] == "jit"]
            times = row["us"], row["floor_us"], row["peer_us"]
            peer, task, kind = (row.get(key) or "" for key in ("peer", "pass", "kind"))
            rows.append(Row(row["name"], *times, peer, min(jit, default=None), task, kind))
    return rows


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def place(ratio: float) -> float:
    return round(LEFT + WIDTH * math.log2(min(ratio, TICKS[-1])) / math.log2(TICKS[-1]), 1)


def text(x: float, y: float, words: str, anchor: str = "end", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(rows: list[Row]) -> str:
    height = TOP + LINE * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 30}" height="{height}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "Time over the floor (less is better)", "start"),
        text(LEFT + WIDTH - 130, 18, "● libtensor", colour=OURS),
        text(LEFT + WIDTH, 18, "◆ the fastest peer", colour=PEER),
    ]
    for tick in TICKS:
        parts.append(f'<path d="M{place(tick)} {TOP - 12}V{height}" stroke="#ddd"/>')
        parts.append(text(place(tick), TOP - 16, f"{tick}\N{MULTIPLICATION SIGN}", "middle"))
    for i, row in enumerate(rows):
        y, ours = TOP + LINE * i, place(row.over_floor)
        label = f"{row.field(4)}, {row.field(2)}, channels {row.field(3)}"
        parts.append(text(LEFT - 30, y + 4, label))
        if row.peer_us:
            peer = place(row.peer_us / row.floor_us)
            parts.append(f'<path d="M{ours} {y}H{peer}" stroke="#999"/>')
            parts.append(f'<path d="M{peer} {y - 5}l5 5-5 5-5-5z" fill="{PEER}"/>')
        parts.append(f'<circle cx="{ours}" cy="{y}" r="3.5" fill="{OURS}"/>')
    return "\n".join([*parts, "</svg>\n"])


def print_table(headings: list[str], lines: Iterable[list[str]]) -> None:
    for line in (headings, ["---"] * len(headings), *lines):
        print(f"| {' | '.join(line)} |")
    print()


def cell(row: Row | None) -> str:
    """The time, the multiple of the floor, and the speed-up: bold if it is over JIT code."""
    if not row:
        return ""
    speed_up = f" {row.peer_us / row.us:.2f}" if row.peer_us else ""
    if row.jit_us and row.jit_us == row.peer_us:
        speed_up = f" **{speed_up.strip()}**"
    return f"{row.us:.{2 if row.us < 10 else 0}f} ({row.over_floor:.1f}){speed_up}"


def print_layers(rows: list[Row]) -> None:
    dtypes = list(grouped(rows, lambda row: row.field(2)))
    lines = []
    for start, same in grouped(rows, lambda row: " | ".join(map(row.field, (4, 1, 3)))).items():
        by_dtype = {row.field(2): row for row in same}
        lines.append([start, *(cell(by_dtype.get(dtype)) for dtype in dtypes)])
    print_table(["Layer", "Mode", "Channels", *dtypes], lines)


def print_copies(rows: list[Row]) -> None:
    lines = ([f"`{row.name}`", cell(row), row.peer] for row in rows)
    print_table(["Copy", "Time", "Fastest peer"], lines)


def spread(ratios: list[float], worst: Callable[[list[float]], float]) -> str:
    if not ratios:
        return ""
    median, mean = statistics.median(ratios), statistics.geometric_mean(ratios)
    return f"{median:.2f} / {mean:.2f} / {worst(ratios):.2f} ({len(ratios)})"


def kind_of(row: Row) -> str:
    if row.task == "forward":
        return f"forward, {row.kind}, channels {row.field(3)}"
    return f"copy, {row.kind}" if row.task == "copy" else row.task


def print_kinds(groups: dict[str, list[Row]]) -> None:
    """An entry is the median, the geometric mean and the worst, with the number of rows."""
    lines = (
        [
            kind,
            spread([row.over_floor for row in rows], max),
            spread([row.jit_us / row.us for row in rows if row.jit_us], min),
            spread([row.peer_us / row.us for row in rows if row.peer_us], min),
        ]
        for kind, rows in sorted(groups.items())
    )
    print_table(["Rows", "Time over the floor", "Speed-up over JIT code", "Over any peer"], lines)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    groups = grouped(read_rows(sys.argv[1]), lambda row: row.field(0))
    if not groups:
        sys.exit(f"{sys.argv[1]} has no rows of pooling or of copies")
    if "pool" in groups:
        Path(sys.argv[2]).write_text(draw(groups["pool"]), "utf-8")
    for name, rows in groups.items():
        if name == "drawn":
            print_kinds(grouped(rows, kind_of))
        else:
            (print_copies if name == "copy" else print_layers)(rows)
    print_kinds(groups)


if __name__ == "__main__":
    main()
