"""The 8-bit floats in ml_dtypes, which does every conversion here, with NumPy's arithmetic."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .compare import Comparison
from .files import Problem

TYPES = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "bool": np.uint8,
}

Array = Any


def _array(tensor: torch.Tensor, name: str) -> Array:
    """The tensor's bytes, so that PyTorch converts nothing."""
    dtype = TYPES.get(name) or np.dtype(f"{name[0]}{tensor.element_size()}")
    return tensor.view(torch.uint8).numpy().view(dtype)


def _compared(golden: Array, peer: Array, defined: Array = True) -> Iterator[Comparison]:  # noqa: FBT002
    """Values, and the signs of zeros."""
    ours, theirs = (torch.from_numpy(x.astype(np.float64)) for x in (golden, peer))
    mask = torch.as_tensor(defined)
    yield Comparison(ours, theirs, mask)
    yield Comparison(ours.signbit(), theirs.signbit(), mask & (ours == 0))


def _copied(problem: Problem, source: Array) -> Iterator[Comparison]:
    golden = _array(problem["expect"], problem["to"])
    if "bool" in (problem["dtype"], problem["to"]):
        source = source.astype(np.bool_)
    wide = source.astype(np.float64)
    if golden.dtype.kind in "iu":
        # A float beyond an integer type is undefined there.
        limits = np.iinfo(golden.dtype)
        defined = (np.trunc(wide) >= limits.min) & (np.trunc(wide) <= limits.max)
    else:
        # It takes f64 through f32.
        defined = np.isnan(wide) | (wide.astype(np.float32) == wide) | (source.dtype != np.float64)
    between_f8 = source.itemsize == golden.itemsize == 1 and source.dtype != golden.dtype
    peer = (source.astype(np.float32) if between_f8 else source).astype(golden.dtype)
    yield from _compared(golden, peer, defined)


def tensor_comparisons(problem: Problem) -> Iterator[Comparison]:
    source = _array(problem["input"], problem["dtype"])
    with np.errstate(all="ignore"):
        if problem["op"] == "copy":
            yield from _copied(problem, source)
            return
        wide = source.astype(np.float32)
        if problem["op"] == "scale":
            wide *= np.float32(problem["factor"])
        else:
            wide /= np.float32(problem["divisor"])
        yield from _compared(_array(problem["expect"], problem["dtype"]), wide.astype(source.dtype))


def _tree(operation: np.ufunc, rows: Array) -> Array:
    """Neighbours pair up, level by level, which is the reference order."""
    while len(rows) > 1:
        paired = len(rows) // 2 * 2
        rows = np.concatenate([operation(rows[0:paired:2], rows[1:paired:2]), rows[paired:]])
    return rows[0]


def collective_comparisons(problem: Problem) -> Iterator[Comparison]:
    source, golden = (_array(problem[key], problem["dtype"]) for key in ("input", "expect"))
    name = problem["reduce"]
    operation = {"prod": np.multiply, "min": np.minimum, "max": np.maximum}.get(name, np.add)
    counts = range(1, len(source) + 1)
    with np.errstate(all="ignore"):
        terms = source.astype(np.float32) * np.float32(problem.get("prescale", 1))
        rows = [_tree(operation, terms[:n]) / np.float32(n if name == "avg" else 1) for n in counts]
        peer = (np.stack(rows) * np.float32(problem.get("postscale", 1))).astype(source.dtype)
        values, zeros = _compared(golden, peer)
    # NumPy's min and max give either zero.
    yield from (values,) if name in ("min", "max") else (values, zeros)


def exact_comparisons(problem: Problem) -> Iterator[Comparison]:
    """These sums are exact in f64. One that f32 would round is left out, as above."""
    source, golden = (_array(problem[key], problem["dtype"]) for key in ("input", "expect"))
    with np.errstate(all="ignore"):
        total = _tree(np.add, source.astype(np.float64))
        wide = total / len(source) if problem["reduce"] == "avg" else total * problem["repeats"]
        defined = np.isnan(total) | (total.astype(np.float32) == total)
        yield from _compared(golden, wide.astype(source.dtype), defined)
