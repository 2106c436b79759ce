"""Inputs for reductions, built a column at a time: one element's value on every rank."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache

from .dtypes import BOOL, F32, DType, Float, Int
from .rng import Rng

RANKS = 64
PERIOD = 67

# Each is the first, a middle or the last rank at the counts that are run most.
LANDMARKS = (0, 1, 2, 3, 4, 6, 7, 15, 31, 63)
# The counts at which half-precision data is built to tell a division from a reciprocal.
# At 5 no data can: the f32 nearest to 1/5 is too close.
RECIPROCAL_COUNTS = (3, 6, 7)

Column = list[float]


def _fill(draw: Callable[[], float]) -> Column:
    return [draw() for _ in range(RANKS)]


def _put(column: Column, values: dict[int, float]) -> Column:
    return [values.get(rank, value) for rank, value in enumerate(column)]


def _any_value(rng: Rng, dtype: DType) -> float:
    return rng.real(dtype) if isinstance(dtype, Float) else rng.between(dtype.min, dtype.max)


def _small_integers(rng: Rng, dtype: DType, limit: int) -> Column:
    if isinstance(dtype, Float):
        return _fill(lambda: float(rng.sign() * rng.between(1, limit)))
    return _fill(lambda: rng.between(-limit if dtype.signed else 0, limit))


def _reciprocal_trap(rng: Rng, dtype: Float, count: int) -> Column:
    """Three pieces of an f32 sum whose quotient by the count is all but a tie in the type."""
    while True:
        below = rng.magnitude(dtype, 9, 10)
        near = (below + dtype.ulp(below) / 2) * count
        for rest in F32.neighbours(near):
            by_reciprocal = F32.round(rest * F32.round(1 / count))
            if dtype.round(by_reciprocal) != dtype.round(F32.round(rest / count)):
                high = dtype.round(rest)
                middle = dtype.round(rest - high)
                pieces = [high, middle, rest - high - middle] + [0.0] * (count - 3)
                return _put(_fill(lambda: rng.real(dtype)), dict(enumerate(pieces)))


def _cancelling(rng: Rng, dtype: Float, ranks: tuple[int, int]) -> Column:
    """A large pair that cancels, so that the accumulator's roundings reach the result."""
    large = rng.real(dtype, 14, 15)
    return _put(_fill(lambda: rng.real(dtype, -9, -5)), {ranks[0]: large, ranks[1]: -large})


def _near_tie(rng: Rng, dtype: Float, slot: int) -> Column:
    """The first ranks' sum is a tie, or so near one that rounding to 16 bits first makes it one."""
    value = rng.real(dtype, 5, 8)
    terms = [value, dtype.ulp(value) / 2, (slot % 3 - 1) * 2.0**-9]
    return _put([0.0] * RANKS, dict(enumerate(terms)))


def _alternating(rng: Rng, dtype: Float, slot: int) -> Column:
    """Terms that keep the sum small, so that each of many ranks still shows in so few bits."""
    column: Column = []
    for _ in range(RANKS):
        column.append(math.copysign(rng.magnitude(dtype, slot - 5, slot - 3), -sum(column)))
    return column


def _addends(rng: Rng, dtype: DType, kind: str, index: int) -> Column:
    if kind == "exact":
        # No partial sum leaves the type's own range of whole numbers.
        whole = 1 << dtype.precision if isinstance(dtype, Float) else dtype.max
        return _small_integers(rng, dtype, whole // RANKS)
    if isinstance(dtype, Float) and kind == "random":
        pairs = [*itertools.combinations(range(4), 2), (0, 2), (1, 2), (0, 3), (2, 4), (1, 6)]
        pairs += [(5, 7), (3, 12), (9, 15), (7, 24), (20, 47)]
        slot, turn = divmod(index, 4)
        if turn == 1 and slot < len(pairs):
            return _cancelling(rng, dtype, pairs[slot])
        if turn > 1 and dtype.bits == 8:
            return _near_tie(rng, dtype, slot) if turn == 2 else _alternating(rng, dtype, slot % 11)
        if turn == 2 and slot < len(RECIPROCAL_COUNTS) and dtype.bits == 16:
            return _reciprocal_trap(rng, dtype, RECIPROCAL_COUNTS[slot])
    return _fill(lambda: _any_value(rng, dtype))


def _averaged(rng: Rng, dtype: DType, _kind: str, _index: int) -> Column:
    """Exact integers that are large enough for one rank to move a truncated average."""
    return _small_integers(rng, dtype, min(int(dtype.max), 1000))


def _factors(rng: Rng, dtype: DType, kind: str, index: int) -> Column:
    """Values whose products neither vanish nor, for floats, overflow."""
    if kind != "exact":
        if isinstance(dtype, Int):
            return _fill(lambda: rng.between(dtype.min, dtype.max) | 1)
        draws = (rng.real(dtype, -1, 1) for _ in itertools.count())
        return list(itertools.islice((x for x in draws if 0.75 < abs(x) < 1.3), RANKS))
    factors: list[float] = [rng.choice((2, 3, 4)), *(rng.between(1, 3) for _ in range(3))]
    if isinstance(dtype, Float):
        factors += [rng.choice((0.25, 0.5, 2, 4)) for _ in range(4)]
    owner = index % RANKS
    ranks = [owner, *rng.shuffled(rank for rank in range(RANKS) if rank != owner)]
    column = _put([1] * RANKS, dict(zip(ranks, factors, strict=False)))
    if isinstance(dtype, Float):
        return [float(rng.sign() * x) for x in column]
    return [rng.sign() * x for x in column] if dtype.signed else column


def _contenders(rng: Rng, dtype: DType, kind: str, index: int) -> Column:
    """Each rank is the only maximum of one column and the only minimum of another."""
    if kind == "random" and isinstance(dtype, Float):
        column = _fill(lambda: rng.real(dtype))
        top, bottom = rng.magnitude(dtype, 3, 5), -rng.magnitude(dtype, 3, 5)
    else:
        low, high = (-60, 60) if isinstance(dtype, Float) or dtype.signed else (0, 120)
        if kind == "random" and isinstance(dtype, Int):
            low, high = dtype.min, dtype.max
        margin = (high - low) // 8
        column = _fill(lambda: rng.between(low + margin, high - margin))
        top, bottom = high - rng.between(0, margin - 1), low + rng.between(0, margin - 1)
    column = _put(column, {index % RANKS: top, (index + 29) % RANKS: bottom})
    return [float(x) for x in column] if isinstance(dtype, Float) else column


def _masks(rng: Rng, dtype: DType, kind: str, index: int) -> Column:
    """Ranks agree on most bits. One rank alone clears one bit, and alone sets another."""
    assert isinstance(dtype, Int)
    width = dtype.bits if kind == "random" else min(dtype.bits - 1, 15)
    cleared, raised, noisy, *others = (1 << bit for bit in rng.shuffled(range(width)))
    common = (rng.between(0, (1 << width) - 1) | cleared) & ~raised
    column = [common ^ rng.choice((0, noisy)) for _ in range(RANKS)]
    column[index % RANKS] ^= cleared | raised
    for bit in others:
        for _ in range(2):
            column[rng.between(0, rng.choice((3, 15, RANKS - 1)))] ^= bit
    return [dtype.wrap(x) for x in column]


def _near_overflow(dtype: Float) -> Iterator[Column]:
    """Results at the end of the range, and partial results beyond it or below it."""
    top, half = dtype.max, dtype.ulp(dtype.max) / 2
    for terms in ([top, half], [-top, -half / 2], [-top, -half, -half / 8], [top, top, -top]):
        yield _put([0.0] * RANKS, dict(enumerate(terms)))
    yield _put([0.0] * RANKS, {0: top, 1: half, 2: -half / 8})
    for factors in ([top, top, dtype.tiny], [dtype.tiny, -dtype.tiny, top, top], [1.25, 1.75]):
        yield _put([1.0] * RANKS, dict(enumerate(factors)))


def _float_specials(rng: Rng, dtype: Float, plain: Callable[[], Column]) -> Iterator[Column]:
    nans = itertools.cycle([math.nan, *dtype.odd_nans()])
    for rank in LANDMARKS:
        yield _put(plain(), {rank: next(nans)})
    for value in (math.inf, dtype.max, dtype.tiny):
        for turn, rank in enumerate((0, 1, 2, 4, 7, 15, 63)):
            yield _put(plain(), {rank: -value if turn % 2 else value})
    for zero in (0.0, -0.0):
        for rank in (0, 1, 2, 63):
            yield _put([zero] * RANKS, {rank: -zero})
    for value in (-0.0, math.inf, -math.inf, dtype.max, -dtype.max, plain()[0]):
        yield [value] * RANKS
    yield _put(plain(), {0: -math.inf, 2: math.inf})
    yield _put(plain(), {0: 0.0, 1: math.inf})
    yield _put(plain(), {1: -0.0})
    yield _put(plain(), {0: dtype.max, 1: -dtype.max})
    yield _put([0.0] * RANKS, {0: dtype.min_normal, 1: -dtype.tiny})
    for _ in range(2):
        yield _fill(lambda: rng.subnormal(dtype))
        yield [-abs(x) for x in plain()]
        yield [abs(x) for x in plain()]
    if dtype.bits == 8:
        yield from _near_overflow(dtype)


def _int_specials(rng: Rng, dtype: Int, plain: Callable[[], Column]) -> Iterator[Column]:
    sign_bit = 1 << (dtype.bits - 1)
    edges = [dtype.wrap(x) for x in (0, 1, -1, sign_bit, sign_bit - 1)]
    for value in edges:
        yield [value] * RANKS
        for rank in (0, 1, 2, 7, 63):
            yield _put(plain(), {rank: value})
    for turn, rank in enumerate(LANDMARKS):
        common, lone = ((dtype.max, dtype.min), (0, edges[2]), (edges[2], 0))[turn % 3]
        yield _put([common] * RANKS, {rank: lone})
    # Close values, which a detour through floats or a compare of one half cannot tell apart.
    for centre in (dtype.min + 4, dtype.max - 4, sign_bit, 0, 1 << (dtype.bits // 2)):
        yield [dtype.wrap(centre + rng.between(-4, 4)) for _ in range(RANKS)]
    for _ in range(4):
        yield _fill(lambda: rng.choice(edges))


def _truths(rng: Rng, op: str, kind: str) -> list[Column]:
    """For and and or, each rank decides one column alone."""
    truths = [[rng.one_in(2) for _ in range(RANKS)] for _ in range(PERIOD)]
    if op != "xor":
        deciders = [*([rank] for rank in range(RANKS)), [], [0, 1], range(RANKS)]
        truths = [[(rank in ranks) == (op == "or") for rank in range(RANKS)] for ranks in deciders]
    true_bytes = (1, 2, 4, 0x10, 0x55, 0x80, 0xAA, 0xFE, 0xFF) if kind == "special" else (1,)
    return [[rng.choice(true_bytes) * x for x in column] for column in rng.shuffled(truths)]


_Maker = Callable[[Rng, DType, str, int], Column]


@cache
def _columns(dtype: DType, kind: str, make: _Maker) -> list[Column]:
    rng = Rng("collectives", dtype.name, kind, make.__name__)
    if kind != "special":
        return [make(rng, dtype, kind, index) for index in range(PERIOD)]

    def plain() -> Column:
        return make(rng, dtype, kind, 0)

    if isinstance(dtype, Float):
        specials = list(_float_specials(rng, dtype, plain))
    else:
        specials = list(_int_specials(rng, dtype, plain))
    return rng.shuffled(specials + [plain() for _ in range(PERIOD - len(specials))])


def columns(dtype: DType, op: str, kind: str) -> list[Column]:
    """Reductions share an input wherever one serves, to keep the file small."""
    if dtype is BOOL:
        return _truths(Rng("collectives", dtype.name, op, kind), op, kind)
    make: _Maker = _addends
    if op == "prod":
        make = _factors
    elif op in ("min", "max") and kind != "special":
        make = _contenders
    elif op in ("and", "or") and kind != "special":
        make = _masks
    elif op == "avg" and kind == "exact" and dtype.bits == 8:
        make = _averaged
    drawn = _columns(dtype, kind, make)
    return [list(map(dtype.held, c)) for c in drawn] if isinstance(dtype, Float) else drawn
