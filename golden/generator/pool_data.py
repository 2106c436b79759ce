"""Inputs and gradients for pooling problems."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from .dtypes import DType, Float, Int
from .geometry import Window
from .pool_problem import Problem
from .rng import Rng

# Exact and random inputs repeat a shared run. Its length is a prime, so no two planes match.
PERIODS = (13, 31, 61, 127, 251, 509, 1021, 2039, 4093)

Draw = Callable[[], float]


def _ordinary(rng: Rng, dtype: DType, kind: str, shift: int = 0) -> Draw:
    """The shift narrows the range of integers."""
    if isinstance(dtype, Float):
        if kind == "exact":
            return lambda: float(rng.between(-60, 60))
        return lambda: rng.real(dtype)
    low, high = dtype.min >> shift, dtype.max >> shift
    if kind == "exact":
        low, high = max(low, -60), min(high, 60)
    return lambda: rng.between(low, high)


@cache
def _run(dtype: DType, kind: str, shift: int, period: int) -> list[float]:
    draw = _ordinary(Rng("pool", dtype.name, kind, shift, period), dtype, kind, shift)
    return [draw() for _ in range(period)]


def _headroom(problem: Problem, window_cells: int) -> int:
    """Bits to leave free, so that most integer results do not saturate."""
    if isinstance(problem.dtype, Float) or problem.zero_point:
        return 0
    divisor = 1 if problem.mode == "sum" else problem.divisor or window_cells
    growth = (window_cells // divisor).bit_length() if window_cells > divisor else 0
    return min(growth // 2 if problem.dtype.signed else max(growth - 1, 0), 6)


def _sprinkle(rng: Rng, rare: Sequence[float], gap: int, common: Draw) -> Draw:
    return lambda: rng.choice(rare) if rng.one_in(gap) else common()


def _float_themes(rng: Rng, dtype: Float, gap: int, *, tame: bool) -> list[Draw]:
    """One kind of special data for each plane. Rare values come about once in a gap.

    Tame data is finite, and none of its powers underflows.
    """
    plain = _ordinary(rng, dtype, "random")
    ties = (-1.0, 0.0, -0.0, 2.0, 2.0)
    themes: list[Draw] = [
        lambda: -abs(plain()),
        _sprinkle(rng, (0.0, -0.0), 2, lambda: rng.choice((-0.0, -0.0, -1.0))),
        lambda: rng.choice(ties),
        _sprinkle(rng, (dtype.max, -dtype.max), 4 * gap, lambda: rng.real(dtype, -8, 8)),
    ]
    if tame:
        return [
            *themes,
            _sprinkle(rng, (0.0,), 2, plain),
            _sprinkle(rng, (-0.0,), gap, plain),
            plain,
        ]
    infinities = (math.inf, math.inf, -math.inf)
    return [
        _sprinkle(rng, (math.nan,), gap, plain),
        _sprinkle(rng, infinities, gap, plain),
        lambda: rng.subnormal(dtype),
        *themes[:2],
        _sprinkle(rng, ties, gap, lambda: -math.inf) if rng.one_in(2) else themes[2],
        themes[3],
    ]


def _int_themes(rng: Rng, dtype: Int, gap: int) -> list[Draw]:
    small = (-1, 0, 1, 2) if dtype.signed else (0, 1, 2, 3)
    return [
        lambda: rng.choice((dtype.min, dtype.max)),
        lambda: dtype.max - rng.between(0, 3),
        lambda: dtype.min + rng.between(0, 3),
        lambda: rng.choice(small),
        _sprinkle(rng, (dtype.max, dtype.min + 1), gap, lambda: dtype.min),
        lambda: rng.between(dtype.min, dtype.min + dtype.max // 2),
        _sprinkle(rng, (dtype.min, dtype.max), gap, _ordinary(rng, dtype, "exact")),
    ]


def _special(rng: Rng, problem: Problem, cells: int, gap: int, *, tame: bool) -> list[float]:
    if isinstance(problem.dtype, Float):
        themes = _float_themes(rng, problem.dtype, gap, tame=tame)
    else:
        themes = _int_themes(rng, problem.dtype, gap)
    return [draw() for draw in themes[: problem.planes] for _ in range(cells)]


def _from_values(rng: Rng, problem: Problem, cells: int) -> list[float]:
    values = list(problem.values)
    if isinstance(problem.dtype, Float) and problem.dtype.bits > 8:
        values = [problem.dtype.round(value) for value in values]
    if problem.cyclic:
        return values
    count = problem.planes * cells
    if count > PERIODS[-1]:
        return [rng.choice(values) for _ in range(PERIODS[-1])]
    first = [values[cell % len(values)] for cell in range(cells)]
    return first + [rng.choice(values) for _ in range(count - cells)]


def inputs(problem: Problem, cells: int, windows: Sequence[Window]) -> list[float]:
    """Every plane of the input, or a shorter run that repeats to fill them."""
    rng = Rng("pool", problem.dtype.name, problem.data, problem.label, cells)
    if problem.values:
        return _from_values(rng, problem, cells)
    window_cells = max(len(window.cells) for window in windows)
    if problem.data == "special":
        gap = 4 if problem.mode == "unpool" else min(2 * window_cells, cells)
        return _special(rng, problem, cells, gap, tame=problem.mode == "lp_backward")
    count = problem.planes * cells
    if count <= PERIODS[0]:
        return _run(problem.dtype, problem.data, 0, count)
    period = max(period for period in PERIODS if period < count and cells % period)
    shift = _headroom(problem, window_cells) if problem.mode in ("sum", "avg") else 0
    return _run(problem.dtype, problem.data, shift, period)


def gradients(problem: Problem, outputs: int) -> list[float]:
    """Every plane of the gradient with respect to the output."""
    rng = Rng("gradient", problem.dtype.name, problem.data, outputs)
    if problem.data == "special" and not problem.values:
        gap = min(outputs + 1, 8)
        return _special(rng, problem, outputs, gap, tame=problem.mode == "lp_backward")
    draw = _ordinary(rng, problem.dtype, problem.data)
    values = [draw() for _ in range(problem.planes * outputs)]
    # A narrow accumulator loses most when the terms have one sign.
    return [abs(x) for x in values] if problem.label == "many-overlaps" else values


def unpool_indices(problem: Problem, windows: Sequence[Window]) -> list[int]:
    """A cell from each window, so overlapping windows give duplicates."""
    rng = Rng("indices", problem.geometry.size, len(windows))
    return [rng.choice(window.cells) for _ in range(problem.planes) for window in windows]
