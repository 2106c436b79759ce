"""Asserts that the inputs for reductions show the faults that they were built to show."""

import functools
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from . import exact
from .collective_data import RANKS, RECIPROCAL_COUNTS
from .dtypes import F16, F32, Float, Int
from .reduction import Reduction, Tree, split

# What a faulty implementation gives for one column and rank count.
Fault = Callable[[Tree, int], float]


def _assert_shows(trees: Sequence[Tree], fault: Fault, counts: Iterable[int], what: str) -> None:
    suspects = list(trees)
    for count in counts:
        witness = next((t for t in suspects if fault(t, count) != t.result(count)), None)
        assert witness, f"{trees[0].reduction} hides {what} at {count} ranks"
        # The same column usually serves for the next count.
        suspects.remove(witness)
        suspects.insert(0, witness)


def _left_out(rank: int, tree: Tree, count: int) -> float:
    return tree.reduction.finish(tree.node_without(rank, 0, count), count)


def _in_sequence(step: int, tree: Tree, count: int) -> float:
    leaves = [tree.node(rank, rank + 1) for rank in range(count)][::step]
    return tree.reduction.finish(functools.reduce(tree.reduction.combine, leaves), count)


def _narrow(dtype: Float, tree: Tree, count: int) -> float:
    def node(first: int, end: int) -> float:
        if end - first == 1:
            return dtype.round(tree.node(first, end))
        middle = split(first, end)
        return dtype.round(tree.reduction.combine(node(first, middle), node(middle, end)))

    return tree.reduction.finish(node(0, count), count)


def _reciprocal(wide: Float, tree: Tree, count: int) -> float:
    return tree.reduction.finish(wide.round(tree.node(0, count) * wide.round(1 / count)), 1)


def _fused(wide: Float, tree: Tree, count: int) -> float:
    """Each odd rank's prescale is fused into its addition to the rank before."""
    ratio = Fraction(wide.round(tree.reduction.prescale))

    def node(first: int, end: int) -> float:
        if end - first == 1:
            return tree.node(first, end)
        if end - first == 2:
            terms = (tree.node(first, first + 1), 1), (tree.values[first + 1], ratio)
            return wide.round(exact.dot(terms))
        middle = split(first, end)
        return tree.reduction.combine(node(first, middle), node(middle, end))

    return tree.reduction.finish(node(0, count), count)


def _check_rounding(reduction: Reduction, dtype: Float, trees: Sequence[Tree]) -> None:
    wide = dtype.accumulator
    from_three = range(3, RANKS + 1)
    if dtype is not F32:
        narrow = functools.partial(_narrow, F32 if dtype is wide else dtype)
        _assert_shows(trees, narrow, from_three, "a narrow accumulator")
    if dtype.bits == 8:
        # Most sums of these are exact in f32, so the order does not show.
        if reduction.op != "prod":
            _assert_shows(trees, functools.partial(_narrow, F16), from_three, "an f16 accumulator")
        return
    # Rounding a product to half precision hides its order.
    if reduction.op != "prod" or dtype is wide:
        _assert_shows(trees, functools.partial(_in_sequence, 1), from_three[1:], "rank order")
        _assert_shows(trees, functools.partial(_in_sequence, -1), from_three, "reverse order")
    if reduction.prescale != 1:
        fused = functools.partial(_fused, wide)
        _assert_shows(trees, fused, range(2, RANKS + 1), "a fused multiply-add")
    elif reduction.op == "avg":
        counts = [n for n in from_three if n & (n - 1)] if dtype is wide else RECIPROCAL_COUNTS
        _assert_shows(trees, functools.partial(_reciprocal, wide), counts, "a reciprocal")


def _check_overflow(reduction: Reduction, dtype: Int, trees: Sequence[Tree]) -> None:
    def saturated(tree: Tree, count: int) -> float:
        return reduction.finish(dtype.saturate(tree.node(0, count)), count)

    def floored(tree: Tree, count: int) -> float:
        return tree.node(0, count) // count

    def other_sign(tree: Tree, count: int) -> float:
        other = Int("other", dtype.bits, not dtype.signed)
        values = (other.wrap(int(x)) for x in tree.values[:count])
        return dtype.wrap(int(exact.extreme(values, largest=reduction.op == "max")))

    counts = range(2, RANKS + 1)
    if reduction.op in ("sum", "prod", "avg"):
        _assert_shows(trees, saturated, counts, "saturation")
    if reduction.op == "avg" and dtype.signed:
        _assert_shows(trees, floored, counts, "rounding down")
    if reduction.op in ("min", "max"):
        _assert_shows(trees, other_sign, counts, "the wrong signedness")


def check(reduction: Reduction, kind: str, trees: Sequence[Tree]) -> None:
    for count in range(1, RANKS + 1):
        results = {tree.result(count) for tree in trees}
        assert len(results) > 1, f"{reduction} is constant at {count} ranks"
    if kind == "special":
        return
    for rank in range(RANKS):
        counts = range(max(2, rank + 1), RANKS + 1)
        _assert_shows(trees, functools.partial(_left_out, rank), counts, f"the loss of {rank}")
    if kind == "random" and isinstance(reduction.dtype, Int):
        _check_overflow(reduction, reduction.dtype, trees)
    elif kind == "random" and isinstance(reduction.dtype, Float) and reduction.is_bounded:
        _check_rounding(reduction, reduction.dtype, trees)
