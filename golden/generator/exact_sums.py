"""Problems for the exact reduction: some rows, and each column's sum or mean, rounded once."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from .dtypes import F8_TYPES, FLOATS, Float
from .rng import Rng
from .store import Store, Tensor

ROWS = 12
COLUMNS = 24
# How often the whole table is repeated. Neither count of rows is a power of two.
REPEATS = (1, 1001)


def _rounded(dtype: Float, value: Fraction) -> float:
    """To nearest, with ties to even. A value that underflows keeps its sign."""
    magnitude = abs(value)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > magnitude
    ulp = Fraction(2) ** (max(exponent, 1 - dtype.max_exponent) + 1 - dtype.precision)
    nearest = round(magnitude / ulp) * ulp
    result = float(nearest) if nearest <= Fraction(dtype.max) else dtype.overflow
    return -result if value < 0 else result


def _result(dtype: Float, column: Sequence[float], weight: Fraction) -> float:
    if not all(map(math.isfinite, column)):
        return sum(x for x in column if not math.isfinite(x))
    if all(x == 0 and math.copysign(1, x) < 0 for x in column):
        return -0.0
    return _rounded(dtype, sum(map(Fraction, column), Fraction(0)) * weight)


def _anywhere(dtype: Float, rng: Rng) -> float:
    return rng.real(dtype, 1 - dtype.max_exponent, dtype.max_exponent - 3)


def _padded(terms: Sequence[float], filler: Callable[[], float]) -> list[float]:
    """Fills a column with pairs that cancel."""
    column = list(terms)
    while len(column) + 2 <= ROWS:
        value = filler()
        column += [value, -value]
    return column + [0.0] * (ROWS - len(column))


def _random(dtype: Float, rng: Rng, _: int) -> list[float]:
    return [rng.real(dtype) for _ in range(ROWS)]


def _spread(dtype: Float, rng: Rng, _: int) -> list[float]:
    return [_anywhere(dtype, rng) for _ in range(ROWS)]


def _cancelling(dtype: Float, rng: Rng, index: int) -> list[float]:
    left = [rng.subnormal(dtype) if index % 2 else rng.real(dtype) for _ in range(index % 5)]
    return _padded(left, lambda: _anywhere(dtype, rng))


def _ties(dtype: Float, rng: Rng, index: int) -> list[float]:
    """The sum or the mean is halfway between two values, or a nudge to either side of that."""
    value = rng.real(dtype, 6, 10) if dtype.has_infinity else rng.real(dtype, 3, 5)
    half = dtype.ulp(value) / 2
    nudge = (index // 2 % 3 - 1) * max(math.ldexp(half, -(3, 30, 44, 58)[index // 6]), dtype.tiny)
    terms = [8 * value, 4 * value, 12 * half] if index % 2 else [value, half]
    return _padded([*terms, nudge], lambda: rng.real(dtype, 6, 10))


def _edges(dtype: Float, rng: Rng, index: int) -> list[float]:
    """Results at either end of the range. Partial sums leave it."""
    top, half, tiny = dtype.max, dtype.ulp(dtype.max) / 2, dtype.tiny
    choices = [
        [top, half],
        [top, half, -tiny],
        [top] * ROWS,
        [top, top, -top],
        [tiny],
        [6 * tiny],
        [7 * tiny],
        [18 * tiny],
        [dtype.min_normal, -tiny],
        [dtype.min_normal] * (ROWS - 1) + [dtype.min_normal - 6 * tiny],
        [rng.subnormal(dtype) for _ in range(ROWS)],
        [],
    ]
    sign = 1 if index < len(choices) else -1
    return _padded([sign * x for x in choices[index % len(choices)]], lambda: top)


def _special(dtype: Float, rng: Rng, index: int) -> list[float]:
    inf = math.inf
    zeros = [[-0.0] * ROWS, [-0.0] * (ROWS - 1) + [0.0], [-0.0] * (ROWS - 2) + [1.0, -1.0]]
    others = [
        [inf],
        [inf, -inf],
        [-inf, -inf],
        [math.nan],
        [-inf, dtype.max, dtype.max],
        [inf] * ROWS,
        [inf, math.nan],
        [rng.choice(dtype.odd_nans())],
        [rng.real(dtype)],
    ]
    choices = zeros + others
    return _padded(choices[index % len(choices)], lambda: rng.real(dtype))


KINDS = {
    "random": _random,
    "spread": _spread,
    "cancelling": _cancelling,
    "ties": _ties,
    "edges": _edges,
    "special": _special,
}


def build(dtypes: Sequence[Float] = FLOATS) -> Store:
    store = Store()
    for dtype in dtypes:
        for kind, make in KINDS.items():
            rng = Rng("exact sums", dtype.name, kind)
            columns = [rng.shuffled(make(dtype, rng, index)) for index in range(COLUMNS)]
            columns = [[dtype.held(x) for x in column] for column in columns]
            values = [x for row in zip(*columns, strict=True) for x in row]
            table = Tensor.of(dtype, (ROWS, COLUMNS), values)
            for repeats in REPEATS:
                for op, weight in ("sum", Fraction(repeats)), ("avg", Fraction(1, ROWS)):
                    results = [_result(dtype, column, weight) for column in columns]
                    store.add(
                        {"dtype": dtype.name, "reduce": op, "data": kind, "repeats": repeats},
                        {"input": table, "expect": Tensor.of(dtype, (COLUMNS,), results)},
                    )
    return store


def build_f8() -> Store:
    return build(F8_TYPES)
