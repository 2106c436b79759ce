"""Problems for copy, divide and scale that have an 8-bit float on either side."""

import math
from collections.abc import Iterator, Sequence

from .dtypes import ALL, BOOL, F8_TYPES, I64, DType, Float, Int
from .rng import Rng
from .store import Store, Tensor
from .tensor import convert, divide, reveals_reciprocal, scale

# Primes: for an 8-bit float's own values, for all of its boundaries, and for integers.
OWN_LENGTH, BOUNDARIES_LENGTH, INTEGERS_LENGTH = 257, 1061, 251
DIVISORS = (-1, 2, 3, 7, 256, I64.min)
# The last three give ties, and products that only a 16-bit float takes for ties.
FACTORS = (-1.0, 0.0, 0.1, -3.7, 1e-40, 1e30, 1.5, 1.5 + 2**-14, 1.5 - 2**-14)


def _ties(dtype: Float) -> list[float]:
    """Halfway from each value to the next. The last is where overflow begins."""
    return [x + dtype.ulp(x) / 2 for x in dtype.magnitudes]


def _filled(rng: Rng, values: Sequence[float], length: int) -> list[float]:
    assert len(values) <= length
    return rng.shuffled([*values, *(rng.choice(values) for _ in range(length - len(values)))])


def _boundaries(source: Float, target: Float) -> list[float]:
    """Every value of the target, every tie, and the source's values next to each tie."""
    sizes = [*target.magnitudes, *(x for tie in _ties(target) for x in source.neighbours(tie))]
    # These tell a detour through f32 from one through f16, and that from one through bf16.
    for nudge in (2**-10, 2**-18):
        sizes += [source.round(1 + n * target.ulp(1) / 2 + (2 - n) * nudge) for n in (1, 3)]
    sizes += [source.tiny, source.max, math.inf]
    sizes += [source.round(target.max * n / 14) for n in (15, 16, 17, 32)]
    values = [sign * x for x in sizes for sign in (1, -1)] + [math.nan, *source.odd_nans()]
    return _filled(Rng("tensor", source.name, target.name), values, BOUNDARIES_LENGTH)


def _integers(source: Int) -> list[float]:
    rng = Rng("tensor f8", source.name)
    if source is BOOL:
        return _filled(rng, (0, 0, 1, 1, 2, 0x80, 0xFF), INTEGERS_LENGTH)

    def around(centres: Sequence[float]) -> list[int]:
        near = {sign * int(x) + step for x in centres for sign in (1, -1) for step in (-1, 0, 1)}
        return [x for x in sorted(near) if source.min <= x <= source.max]

    limits = [_ties(target)[-1] for target in F8_TYPES]
    edges = around([0, *limits, 2**16, 2**32, source.min, source.max])
    others = rng.shuffled(around([tie for target in F8_TYPES for tie in _ties(target)]))
    return _filled(rng, [*edges, *others][:INTEGERS_LENGTH], INTEGERS_LENGTH)


def _inputs(source: DType, target: DType) -> list[float]:
    if isinstance(source, Int):
        return _integers(source)
    if source in F8_TYPES:
        return _filled(Rng("tensor", source.name), source.every_value(), OWN_LENGTH)
    assert isinstance(target, Float)
    return _boundaries(source, target)


def _arithmetic(
    dtype: Float, values: Sequence[float]
) -> Iterator[tuple[dict[str, object], list[float]]]:
    # A reciprocal shows only in a quotient that is a tie, and there may be none where it does.
    telling = [d for d in range(8, 128) if any(reveals_reciprocal(x, dtype, d) for x in values)]
    for divisor in (*DIVISORS, *telling[:1]):
        yield {"op": "divide", "divisor": divisor}, [divide(x, dtype, divisor) for x in values]
    for factor in FACTORS:
        yield {"op": "scale", "factor": factor}, [scale(x, dtype, factor) for x in values]


def build() -> Store:
    store = Store()

    def add(
        settings: dict[str, object], source: DType, target: DType, results: list[float]
    ) -> None:
        values = _inputs(source, target)
        tensors = {
            "input": Tensor.of(source, [len(values)], values),
            "expect": Tensor.of(target, [len(values)], results),
        }
        store.add({**settings, "dtype": source.name, "edition": "1.1"}, tensors)

    for dtype in F8_TYPES:
        pairs: list[tuple[DType, DType]] = [(dtype, other) for other in (*ALL, *F8_TYPES)]
        for source, target in (*pairs, *((other, dtype) for other in ALL)):
            results = [convert(x, source, target) for x in _inputs(source, target)]
            add({"op": "copy", "to": target.name}, source, target, results)
        for settings, results in _arithmetic(dtype, _inputs(dtype, dtype)):
            add(settings, dtype, dtype, results)
    return store
