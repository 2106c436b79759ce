"""Problems for copy, divide and scale."""

import math
from collections.abc import Iterator, Sequence

from . import exact
from .dtypes import ALL, BF16, BOOL, F16, F32, FLOATS, I64, NUMBERS, DType, Float, Int
from .rng import Rng
from .store import Store, Tensor

LENGTH = 251
EDGE_BITS = (7, 8, 15, 16, 31, 32, 63, 64)
DIVISORS = (1, -1, 2, 3, 7, -5, 49, 255, 256, 2**24 + 1, 2**32 + 15, I64.max, I64.min)
FACTORS = (1.0, -1.0, 0.0, 0.5, 0.1, -3.7, 1e-6, 1e-40, 1e30)


def convert(value: float, source: DType, target: DType) -> float:
    """tensor.copy"""
    if BOOL in (source, target):
        value = int(value != 0)
    if source is target:
        return value
    if isinstance(target, Float):
        return target.round(value)
    if isinstance(source, Int):
        return target.wrap(int(value))
    return 0 if math.isnan(value) else target.saturate(value)


def divide(value: float, dtype: DType, divisor: int) -> float:
    """tensor.divide

    Taking an f32 quotient in f64 first is harmless: 53 bits are more than 2 x 24 + 2.
    """
    if isinstance(dtype, Int):
        return dtype.wrap(exact.truncated_quotient(int(value), divisor))
    wide = dtype.accumulator
    return dtype.round(wide.round(value / wide.round(divisor)))


def scale(value: float, dtype: Float, factor: float) -> float:
    """tensor.scale"""
    wide = dtype.accumulator
    return dtype.round(wide.round(value * wide.round(factor)))


def _float_edges(dtype: Float) -> Iterator[float]:
    yield from (0.0, math.inf, dtype.max, dtype.tiny, dtype.min_normal)
    yield from map(dtype.round, (0.5, 1.5, 2.5, 0.1, dtype.min_normal - dtype.tiny))
    yield from dtype.neighbours(1.0)
    for bits in EDGE_BITS:
        edge = float(1 << bits)
        yield from dtype.neighbours(edge)
        yield from map(dtype.round, (edge - 1, edge - 0.5))
    # Ties of each narrower type. Their neighbours go the wrong way if they are rounded twice.
    for target in (F16, BF16, F32):
        if target is not dtype and target.bits <= dtype.bits:
            for below in (1.0, 1 + target.ulp(1), target.max, 0.0, target.tiny):
                yield from dtype.neighbours(below + target.ulp(below) / 2)


def _int_edges(dtype: Int) -> Iterator[int]:
    yield from (0, 1, 2, 3, 7, 49, 65504, 65519, 65520, 2**32 + 15)
    for bits in EDGE_BITS:
        yield from ((1 << bits) + step for step in (-1, 0, 1))
    for target in FLOATS:
        for top in sorted({target.precision, dtype.max.bit_length() - 1}):
            if top >= target.precision:
                half_ulp = 1 << (top - target.precision)
                for tie in ((1 << top) + half_ulp, (1 << top) + 3 * half_ulp):
                    yield from (tie - 1, tie, tie + 1)


def _inputs(dtype: DType) -> list[float]:
    """Edges of both signs and random values, shuffled so that any of them may meet any lane."""
    rng = Rng("tensor", dtype.name)
    values: list[float]
    if dtype is BOOL:
        return [rng.choice((0, 0, 0, 1, 1, 2, 0x80, 0xFE, 0xFF)) for _ in range(LENGTH)]
    if isinstance(dtype, Float):
        values = [sign * x for x in sorted(set(_float_edges(dtype))) for sign in (1, -1)]
        values += [math.nan, *dtype.odd_nans(), *(rng.subnormal(dtype) for _ in range(4))]
        values += [rng.magnitude(dtype, 14, 15)]
        filler = [rng.real(dtype, -8, 15) for _ in range(LENGTH)]
    else:
        edges = {sign * x for x in _int_edges(dtype) for sign in (1, -1)}
        values = [x for x in sorted(edges) if dtype.min <= x <= dtype.max]
        shifts = [rng.choice((0, rng.between(0, dtype.bits - 4))) for _ in range(LENGTH)]
        filler = [rng.between(dtype.min, dtype.max) >> shift for shift in shifts]
    assert len(values) <= LENGTH - 40, f"{dtype.name} has no room for random values"
    return rng.shuffled((values + filler)[:LENGTH])


def reveals_reciprocal(value: float, dtype: Float, divisor: int) -> bool:
    reciprocal = 1 / dtype.accumulator.round(divisor)
    return math.isfinite(value) and scale(value, dtype, reciprocal) != divide(value, dtype, divisor)


def _divisors(dtype: DType, values: Sequence[float]) -> Sequence[int]:
    if isinstance(dtype, Int):
        return DIVISORS
    if dtype is dtype.accumulator:
        assert any(reveals_reciprocal(x, dtype, 3) for x in values)
        return DIVISORS
    # In half precision, a reciprocal shows only where the quotient is almost a tie.
    ties = [(1 + (step + 0.5) * dtype.ulp(1)) / 512 for step in range(128)]
    pairs = ((x, round(x / tie)) for x in values if 2**14 <= x < 2**15 for tie in ties)
    return (*DIVISORS, next(d for x, d in pairs if reveals_reciprocal(x, dtype, d)))


def _problems(
    dtype: DType, values: Sequence[float]
) -> Iterator[tuple[str, dict[str, object], DType, list[float]]]:
    for target in ALL:
        yield "copy", {"to": target.name}, target, [convert(x, dtype, target) for x in values]
    if dtype in NUMBERS:
        for divisor in _divisors(dtype, values):
            yield "divide", {"divisor": divisor}, dtype, [divide(x, dtype, divisor) for x in values]
    if isinstance(dtype, Float):
        for factor in FACTORS:
            yield "scale", {"factor": factor}, dtype, [scale(x, dtype, factor) for x in values]


def build() -> Store:
    store = Store()
    for dtype in ALL:
        values = _inputs(dtype)
        source = Tensor.of(dtype, [LENGTH], values)
        for op, settings, target, results in _problems(dtype, values):
            store.add(
                {"op": op, "dtype": dtype.name, **settings},
                {"input": source, "expect": Tensor.of(target, [LENGTH], results)},
            )
    return store
