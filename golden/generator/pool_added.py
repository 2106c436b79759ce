"""The pooling problems of edition 1.1: 8-bit floats, i16, and the average that requantises."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from .dtypes import F8_TYPES, F32, I8, I16, I32, U8, DType, Float, Int
from .geometry import WINDOW_KINDS, Geometry, padded, whole
from .pool_grid import draw_geometry
from .pool_problem import FORWARD_MODES, Problem
from .rng import Rng

_PAIRS = Geometry((26,), (2,))
_SAME_3X3 = Geometry((4, 5), (3, 3), (1, 1), "same_upper")
_OVERHANG = replace(padded((2, 6), (2, 3), (1, 2), (1, 1)), ceil=True)
# An odd number of cells, and so many that the sum of an i16 leaves 32 bits.
_VAST = whole((261, 263))


def _grid() -> Iterator[Problem]:
    """Every mode, type and kind of window. The other options take turns."""
    dtypes: tuple[DType, ...] = (*F8_TYPES, I16)
    for turn, (dtype, mode) in enumerate(itertools.product(dtypes, FORWARD_MODES)):
        for step, kind in enumerate(WINDOW_KINDS if (dtype, mode) != (I16, "lp") else (), turn):
            rng = Rng("added grid", dtype.name, mode, kind)
            ceil, dilated = rng.one_in(3), rng.one_in(3)
            geometry = draw_geometry(rng, 1 + step % 3, kind, ceil=ceil, dilated=dilated)
            problem = Problem(mode, dtype, geometry, planes=3)
            if mode == "avg":
                zero_point = -1234 if dtype is I16 and step % 2 else 0
                problem = replace(problem, include_pad=rng.one_in(2), zero_point=zero_point)
            if mode == "lp":
                problem = replace(problem, p=(2, 1, 3, 1.5)[step % 4])
            yield replace(problem, tier="smoke") if kind == "explicit" else problem


def _long_windows() -> Iterator[Problem]:
    """Windows that overlap so much that a port may keep running sums and maxima."""
    geometries = (padded((7, 8), (7, 7), (1, 1), (3, 3)), Geometry((60,), (15,), (3,)))
    dtypes: tuple[DType, ...] = (*F8_TYPES, I16)
    for dtype, geometry, mode in itertools.product(dtypes, geometries, ("max", "avg", "sum")):
        yield Problem(mode, dtype, geometry, label="long-overlap", planes=3, batch=1, channels=67)


def _edge(
    label: str, mode: str, dtype: DType, geometry: Geometry, values: list[float] | range
) -> Problem:
    return Problem(mode, dtype, geometry, "special", label=label, planes=3, values=tuple(values))


def _smoke(problem: Problem) -> Problem:
    return replace(problem, tier="smoke")


# ---- 8-bit floats ----


def _windows_of_four(label: str, dtype: Float, windows: list[list[float]]) -> Iterator[Problem]:
    values = [x for window in windows for x in (*window, 0.0, 0.0, 0.0)[:4]]
    assert all(dtype.held(x) == x for x in values), f"{label} is not all {dtype.name}"
    problem = _edge(label, "sum", dtype, Geometry((len(values),), (4,)), values)
    yield _smoke(problem)
    yield replace(problem, mode="avg", divisor=1 if label == "overflow" else 0)


def _f8(dtype: Float) -> Iterator[Problem]:
    every = Rng("every value", dtype.name).shuffled(dtype.every_value())
    for mode in FORWARD_MODES:
        # Alone in its window, a value must come back as it is.
        single = replace(_edge("every-value", mode, dtype, Geometry((256,), (1,)), every), planes=1)
        yield _smoke(single) if mode in ("avg", "unpool") else single
    ordered = _edge("neighbours", "max", dtype, Geometry((256,), (2,)), dtype.every_value())
    yield _smoke(replace(ordered, planes=1))
    yield replace(ordered, geometry=Geometry((255,), (2,), kind="same_lower"), planes=1)
    nans = [math.nan, 1, 2, -3, *dtype.odd_nans(), -0.0, 0.0, -dtype.max, dtype.max, -math.inf]
    for mode in ("max", "sum", "lp"):
        yield _smoke(_edge("nan-propagates", mode, dtype, _PAIRS, [*nans, *range(-6, 7)]))
    yield _edge("lowest-is-not-padding", "max", dtype, _SAME_3X3, [-dtype.max] * 19 + [-1])

    starts = [32 + n * dtype.ulp(32) for n in range(4)]
    halves = [[x, dtype.ulp(x) / 2, nudge] for x in starts for nudge in (0, 2**-9, -(2**-9))]
    halves[6:] = [[-x for x in window] for window in halves[6:]]
    yield from _windows_of_four("rounds-once", dtype, halves)
    small = (2**-6, 0.09375, 0.375, -0.75, 3.0, 12.0)
    cancelling = [[256, x, -256] if n else [x, -256, x, 256] for x in small for n in (0, 1)]
    yield from _windows_of_four("accumulates-in-f32", dtype, cancelling)
    top, half = dtype.max, dtype.ulp(dtype.max) / 2
    limits = [[top, half], [top, half / 2], [top, half, half / 8], [top, half, -half / 8]]
    limits += [[top, top], [top, top, -top], [top, -4 * half]]
    yield from _windows_of_four("overflow", dtype, limits + [[-x for x in w] for w in limits])
    yield _edge("overflow", "lp", dtype, _PAIRS, [top, top, top, half, -top, top / 2, top / 2])
    subnormals = [n * dtype.tiny for n in (1, 0, -1, 2, 3, 3, -3, 0, 1, 2, 4, 1, -2, -3)]
    for mode in ("max", "avg", "lp"):
        yield _smoke(_edge("subnormals", mode, dtype, _PAIRS, subnormals))
    for mode, unit in (("avg", 30), ("sum", 1 / 32), ("lp", 1)):
        values = [unit * (1 + n / 8) for n in range(8)]
        yield _edge("large-window", mode, dtype, whole((64, 64)), values * 3 + values[:5])


# ---- i16 ----


def _i16() -> Iterator[Problem]:
    extremes = [I16.max, I16.max, I16.min, I16.min, I16.max, I16.min, 255, 256, -129, 128, 1]
    for mode in ("max", "avg", "sum"):
        yield _smoke(_edge("sum-leaves-16-bits", mode, I16, _PAIRS, [*extremes, 30000, -20001]))
    yield _edge("all-negative", "max", I16, _SAME_3X3, range(I16.min, 0, 1609))
    yield _edge("low-byte-decides", "max", I16, _PAIRS, range(0x1270, 0x1290))
    halves = _edge("halves-round-to-even", "avg", I16, _PAIRS, [0, 1, 1, 2, -1, -2, 32766, 32767])
    yield _smoke(halves)
    yield replace(halves, zero_point=I16.min + 1)
    yield Problem("avg", I16, _SAME_3X3, include_pad=True, zero_point=I16.max, planes=3)
    # An f32 sum loses the low bits of each of these.
    drifting = _edge("sum-leaves-24-bits", "avg", I16, whole((64, 64)), [32001, 32003, 32257])
    yield replace(drifting, cyclic=True, divisor=4100)
    yield _smoke(replace(drifting, values=(32003, 32257, 30003, 31001, 29007, 32511, 27003)))
    # Each average misses a half by so little that even one rounding to f32 shows.
    for first in (32107, I16.min):
        vast = replace(_edge("sum-leaves-32-bits", "avg", I16, _VAST, [first, first + 1]), planes=2)
        yield replace(
            vast,
            cyclic=True,
            zero_point=0 if first > 0 else 1,
            tier="smoke" if first > 0 else "standard",
        )
    yield replace(_edge("sum-leaves-32-bits", "sum", I16, _VAST, [I16.max]), cyclic=True)


# ---- The average that requantises ----


def _requantised(dtype: Int) -> Iterator[Problem]:
    middle = (dtype.min + dtype.max + 1) // 2
    zero, output_zero = middle + 11, middle - 22
    near = range(zero - 20, zero + 21, 3)

    def edge(label: str, rescale: float, values: list[float] | range = near) -> Problem:
        problem = _edge(label, "avg", dtype, _PAIRS, values)
        return replace(problem, rescale=rescale, zero_point=zero, output_zero_point=output_zero)

    def smoke_in(chosen: DType, problem: Problem) -> Problem:
        return _smoke(problem) if dtype is chosen else problem

    yield _smoke(edge("rounds-once", 4))
    yield smoke_in(U8, replace(edge("rounds-once", 0.7), geometry=Geometry((4, 6), (2, 2))))
    yield smoke_in(I8, replace(edge("keeps-the-zero-point", 2.3), output_zero_point=None))
    yield smoke_in(U8, edge("halves-round-to-even", 1))
    yield edge("halves-round-to-even", 1.5)
    # Each product is just beside a half. An f32 multiplier can tell for the first two.
    for nudge in (2**-19, -(2**-19), 2**-23):
        beside = edge("beside-a-half", 1 + nudge, range(zero, zero + 100, 7))
        beside = replace(beside, output_zero_point=0)
        yield _smoke(beside) if nudge == 2**-19 else beside
    for include_pad, geometry in ((True, _SAME_3X3), (False, _SAME_3X3), (True, _OVERHANG)):
        padding = replace(edge("padding-is-the-zero-point", 1.9), geometry=geometry)
        yield smoke_in(I8 if include_pad else I16, replace(padding, include_pad=include_pad))

    step = (dtype.max - dtype.min) // 37
    whole_range = [dtype.min, dtype.min, dtype.max, dtype.max, *range(dtype.min, dtype.max, step)]
    yield smoke_in(I16, edge("saturates", 2.6, whole_range))
    for far in (dtype.min, dtype.max):
        wide = edge("difference-leaves-the-type", 0.45, whole_range)
        yield smoke_in(I8, replace(wide, zero_point=far, output_zero_point=far))
    for rescale in (F32.tiny, 1e-30, 77 / dtype.max, 1e30, F32.max):
        yield edge("extreme-scale", rescale, [zero, zero, zero + 1, zero, *whole_range])
    yield replace(edge("extreme-scale", 1.1 * 2**40), divisor=2**40 + 1)
    yield replace(
        edge("large-window", 0.93, [dtype.max - n for n in (0, 7, 2, 9, 40)]),
        geometry=_VAST,
        cyclic=True,
    )


def problems() -> Iterator[Problem]:
    yield from _grid()
    yield from _long_windows()
    for dtype in F8_TYPES:
        yield from _f8(dtype)
    yield from _i16()
    for integer in (I8, U8, I16, I32):
        yield from _requantised(integer)
