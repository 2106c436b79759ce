"""The result of each pooling mode on one plane."""

import math
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

from . import exact
from .dtypes import F32, Float
from .geometry import Window
from .pool_problem import Problem

Plane = Sequence[float]

# Powers are taken to 50 digits and weights kept to 40, so that a weight of 1 is exactly 1.
_WORKING = Context(prec=50)
_KEPT = Context(prec=40)


def maximum(plane: Plane, window: Window) -> tuple[float, int]:
    """pool.max and pool.index"""
    result = exact.extreme((plane[cell] for cell in window.cells), largest=True)
    return result, next(c for c in window.cells if plane[c] == result or math.isnan(plane[c]))


def _divisor(problem: Problem, window: Window) -> int:
    """pool.divisor. A sum is an average with a divisor of 1."""
    if problem.mode.startswith("sum"):
        return 1
    return problem.divisor or (window.padded_count if problem.include_pad else len(window.cells))


def average(problem: Problem, plane: Plane, window: Window) -> float:
    """A sum or an average: exact for floats, and by pool.integer and pool.rescale otherwise."""
    values = [plane[cell] for cell in window.cells]
    weight = Fraction(1, _divisor(problem, window))
    if isinstance(problem.dtype, Float):
        return exact.total(values, weight)
    zero_point = problem.zero_point if problem.mode == "avg" else 0
    centred = sum(int(value) - zero_point for value in values)
    if problem.output_zero_point is not None:
        zero_point = problem.output_zero_point
    scaled = centred * weight * Fraction(F32.round(problem.rescale))
    return problem.dtype.saturate(round(scaled) + zero_point)


@lru_cache(maxsize=1 << 16)
def _power(value: float, p: float) -> Decimal:
    return _WORKING.power(_WORKING.create_decimal_from_float(abs(value)), Decimal(p))


def _power_sum(values: Iterable[float], p: float) -> Decimal:
    result = Decimal(0)
    for value in values:
        result = _WORKING.add(result, _power(value, p))
    return result


def _root(value: Decimal, p: float) -> Decimal:
    if p == 2:
        return _WORKING.sqrt(value)
    return _WORKING.power(value, _WORKING.divide(1, Decimal(p)))


def norm(plane: Plane, window: Window, p: float) -> float:
    """pool.lp"""
    magnitudes = [abs(plane[cell]) for cell in window.cells]
    if p == 1 or not all(map(math.isfinite, magnitudes)):
        return exact.total(magnitudes)
    return float(_root(_power_sum(magnitudes, p), p))


def unpool(values: Plane, indices: Sequence[int], cells: int) -> list[float]:
    """pool.unpool"""
    last_written = dict(zip(indices, values, strict=True))
    return [last_written.get(cell, 0) for cell in range(cells)]


# How much of one output's gradient goes to which cell.
Shares = list[tuple[int, exact.Weight]]


def shares(problem: Problem, plane: Plane, window: Window) -> Shares:
    """pool.backward, for one window."""
    if problem.mode == "max_backward":
        return [(maximum(plane, window)[1], 1)]
    if problem.mode != "lp_backward":
        share = Fraction(1, _divisor(problem, window))
        return [(cell, share) for cell in window.cells]

    cells = [cell for cell in window.cells if plane[cell]]
    if not cells:
        return []
    # (|x| / y)^(p - 1) is |x|^(p - 1) y / y^p.
    power_sum = _power_sum((plane[cell] for cell in cells), problem.p)
    factor = _WORKING.divide(_root(power_sum, problem.p), power_sum)
    sizes = (Fraction(_KEPT.multiply(_power(plane[c], problem.p - 1), factor)) for c in cells)
    return [(c, size if plane[c] > 0 else -size) for c, size in zip(cells, sizes, strict=True)]


def backward(gradient: Plane, window_shares: Iterable[Shares], cells: int) -> list[float]:
    """pool.backward: overlapping windows add."""
    terms: list[list[tuple[float, exact.Weight]]] = [[] for _ in range(cells)]
    for value, window in zip(gradient, window_shares, strict=True):
        for cell, share in window:
            terms[cell].append((value, share))
    return [exact.dot(cell_terms) for cell_terms in terms]
