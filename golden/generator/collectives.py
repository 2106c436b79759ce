"""Problems for reductions. Row k of a result is what a world of k + 1 ranks gives."""

from collections.abc import Iterator

from . import collective_data, collective_strength
from .collective_data import PERIOD, RANKS
from .dtypes import ALL, BOOL, DATA_KINDS, F8_TYPES, F64, DType, Float
from .reduction import Reduction, Tree
from .store import Store, Tensor

SHAPE = (RANKS, PERIOD)
COUNTS = range(1, RANKS + 1)


def _reductions(dtype: DType) -> Iterator[tuple[Reduction, str]]:
    ops = [] if dtype is BOOL else ["sum", "prod", "min", "max", "avg"]
    if not isinstance(dtype, Float):
        ops += ["and", "or", "xor"]
    for op in ops:
        for kind in DATA_KINDS:
            yield Reduction(dtype, op), kind
    if isinstance(dtype, Float):
        yield Reduction(dtype, "sum", prescale=0.1, postscale=1.7), "random"
        yield Reduction(dtype, "avg", prescale=0.3, postscale=-2.3), "random"
        yield Reduction(dtype, "sum", prescale=0.25), "special"
        yield Reduction(dtype, "avg", postscale=3.0), "exact"


def _add(store: Store, reduction: Reduction, kind: str) -> None:
    dtype = reduction.dtype
    columns = collective_data.columns(dtype, reduction.op, kind)
    trees = [Tree(reduction, column) for column in columns]
    collective_strength.check(reduction, kind, trees)
    rows = list(zip(*columns, strict=True))
    if reduction.op in ("sum", "xor"):
        assert len(set(map(dtype.encode, rows))) == RANKS, "moves need rows that all differ"

    tensors = {
        "input": Tensor.of(dtype, SHAPE, [x for row in rows for x in row]),
        "expect": Tensor.of(dtype, SHAPE, [tree.result(n) for n in COUNTS for tree in trees]),
    }
    # They would be most of the file of an 8-bit type, and f64 arithmetic on the inputs gives them.
    if reduction.is_bounded and dtype.bits > 8:
        results = [reduction.exact(column[:n]) for n in COUNTS for column in columns]
        tensors["exact"] = Tensor.of(F64, SHAPE, results)
    scales = {"prescale": reduction.prescale, "postscale": reduction.postscale}
    settings = {"dtype": dtype.name, "reduce": reduction.op, "data": kind}
    store.add(settings | {key: x for key, x in scales.items() if x != 1}, tensors)


def build() -> Store:
    store = Store()
    for dtype in ALL:
        for reduction, kind in _reductions(dtype):
            _add(store, reduction, kind)
    return store


def build_f8() -> Store:
    """So few bits hold no data of the kind "exact"."""
    store = Store()
    for dtype in F8_TYPES:
        for reduction, kind in _reductions(dtype):
            if kind == "random" or (kind == "special" and reduction.prescale == 1):
                _add(store, reduction, kind)
    return store
