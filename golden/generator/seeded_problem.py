"""A pooling problem whose data comes from a seed, so that only digests need be stored."""

import hashlib
import math
from array import array
from collections.abc import Callable
from dataclasses import dataclass

from .geometry import Geometry

# The planes of a problem take these in order. Those from "nan" on are for floats alone.
ALL_THEMES = ("mixed", "negative", "ties", "high", "sparse", "nan", "special")

# A call is a mode, with "+pad" for include_pad.
COMMON_CALLS = ("max", "avg", "max_backward", "avg_backward")
PADDED_CALLS = ("avg+pad", "avg_backward+pad")
RARE_CALLS = ("sum", "lp", "sum_backward", "lp_backward", "unpool")


@dataclass(frozen=True)
class Seeded:
    """The label tells the runner which cases to make of it."""

    label: str
    geometry: Geometry
    calls: tuple[str, ...] = COMMON_CALLS
    themes: tuple[str, ...] = ALL_THEMES
    gradient: str = "varied"
    divisor: int = 0
    p: int = 2
    # For the label "neighbour": the argument in which it differs from the last "home" before it.
    differs: str = ""
    # "rows" or "columns": inputs and gradients differ only from one of those to the next.
    stripes: str = ""

    def gap(self) -> int:
        """The cells from one NaN to the next: about two windows, within the plane."""
        cells = math.prod(self.geometry.size)
        window = math.prod(self.geometry.kernel) if self.geometry.kernel else cells
        return min(cells, 2 * window + 1)

    def settings(self) -> dict[str, object]:
        optional = {
            "themes": self.themes if self.themes != ALL_THEMES else (),
            "gradient": self.gradient if self.gradient != "varied" else "",
            "divisor": self.divisor,
            "p": self.p if self.p != 2 else 0,
            "differs": self.differs,
            "stripes": self.stripes,
        }
        return {
            "label": self.label,
            **self.geometry.settings(),
            **{key: value for key, value in optional.items() if value},
            "input_size": self.geometry.size,
            "result_size": self.geometry.result_size(),
            "gap": self.gap(),
        }


def _drawn(seed: str, count: int, value: Callable[[int], float]) -> "array[float]":
    table = [float(value(byte)) for byte in range(256)]
    return array("d", map(table.__getitem__, hashlib.shake_128(seed.encode()).digest(count)))


_VALUES: dict[str, Callable[[int], float]] = {
    "mixed": lambda byte: byte % 121 - 60,
    "negative": lambda byte: -1 - byte % 100,
    "ties": lambda byte: byte % 3 - 1,
    "high": lambda byte: 120 + byte % 7,
    "sparse": lambda _: 0,
    "flat": lambda _: -7,
    "nan": lambda byte: byte % 121 - 60,
    "special": lambda byte: math.nan if byte < 24 else -math.inf if byte < 200 else byte - 228,
}


def _striped(problem: Seeded, plane: "array[float]", width: int) -> "array[float]":
    if not problem.stripes:
        return plane
    by_rows = problem.stripes == "rows"
    return array("d", (plane[i - i % width if by_rows else i % width] for i in range(len(plane))))


def input_plane(problem: Seeded, theme: str) -> "array[float]":
    """Whole numbers that every type holds. The cells that decide a long window lie far into it."""
    cells = math.prod(problem.geometry.size)
    plane = _drawn(f"{theme} {cells}", cells, _VALUES[theme])
    if theme == "high":
        plane[max(cells - 2, 0)] = 127
    if theme == "sparse":
        for i in range(8):
            plane[i * (cells - 1) // 7] = 15 * (i + 1)
    if theme == "nan":
        for cell in range(problem.gap() - 1, cells, problem.gap()):
            plane[cell] = math.nan
    return _striped(problem, plane, problem.geometry.size[-1])


def gradient_plane(problem: Seeded, number: int, outputs: int) -> "array[float]":
    """A plane's gradients have one sign, so that no sum of them cancels."""
    if problem.gradient != "varied":
        return array("d", [3 + number * (problem.gradient == "flat")]) * outputs
    sign = -1 if number % 2 else 1
    plane = _drawn(f"gradient{number} {outputs}", outputs, lambda byte: sign * (1 + byte % 60))
    return _striped(problem, plane, problem.geometry.result_size()[-1])
