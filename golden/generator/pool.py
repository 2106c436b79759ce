"""Gives each pooling problem its data and its results."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from . import pool_added, pool_data, pool_edges, pool_grid, pool_layers, pool_rules
from .dtypes import BF16, F16, F64, I8, I64, Float
from .geometry import Extents, Window
from .pool_problem import FORWARD_MODES, MODES, Problem, legal_types
from .store import Store, Tensor

T = TypeVar("T")


def _planes(problem: Problem, values: Sequence[T], size: Extents) -> list[list[T]]:
    stream = itertools.cycle(values)
    return [list(itertools.islice(stream, math.prod(size))) for _ in range(problem.planes)]


def _input(
    problem: Problem, size: Extents, windows: Sequence[Window]
) -> tuple[Tensor, list[list[float]]]:
    values = pool_data.inputs(problem, math.prod(size), windows)
    if isinstance(problem.dtype, Float):
        values = [problem.dtype.held(value) for value in values]
    shape = (problem.planes, *size)
    stored_shape = shape if len(values) == math.prod(shape) else (len(values),)
    return Tensor.of(problem.dtype, stored_shape, values), _planes(problem, values, size)


def _forward(problem: Problem, windows: Sequence[Window]) -> dict[str, Tensor]:
    source, planes = _input(problem, problem.geometry.size, windows)
    shape = (problem.planes, *problem.geometry.result_size())
    outputs = list(itertools.product(planes, windows))
    if problem.mode == "max":
        values, indices = zip(*itertools.starmap(pool_rules.maximum, outputs), strict=True)
        return {
            "input": source,
            "expect": Tensor.of(problem.dtype, shape, values),
            "expect_indices": Tensor.of(I64, shape, indices),
        }
    if problem.mode == "lp":
        results = [pool_rules.norm(plane, window, problem.p) for plane, window in outputs]
    else:
        results = [pool_rules.average(problem, plane, window) for plane, window in outputs]
    if isinstance(problem.dtype, Float):
        return {"input": source, "exact": Tensor.of(F64, shape, results)}
    return {"input": source, "expect": Tensor.of(problem.dtype, shape, results)}


def _unpool(problem: Problem, windows: Sequence[Window]) -> dict[str, Tensor]:
    size, pooled_size = problem.geometry.size, problem.geometry.result_size()
    source, planes = _input(problem, pooled_size, windows)
    indices = pool_data.unpool_indices(problem, windows)
    results = []
    for values, places in zip(planes, _planes(problem, indices, pooled_size), strict=True):
        results += pool_rules.unpool(values, places, math.prod(size))
    return {
        "input": source,
        "indices": Tensor.of(I64, (problem.planes, *pooled_size), indices),
        "expect": Tensor.of(problem.dtype, (problem.planes, *size), results),
    }


def _backward(problem: Problem, windows: Sequence[Window]) -> dict[str, Tensor]:
    size, pooled_size = problem.geometry.size, problem.geometry.result_size()
    pooled_shape = (problem.planes, *pooled_size)
    source, planes = _input(problem, size, windows)
    gradients = pool_data.gradients(problem, len(windows))
    results = []
    for plane, gradient in zip(planes, _planes(problem, gradients, pooled_size), strict=True):
        shares = (pool_rules.shares(problem, plane, window) for window in windows)
        results += pool_rules.backward(gradient, shares, len(plane))
    tensors = {
        "grad_output": Tensor.of(problem.dtype, pooled_shape, gradients),
        "exact": Tensor.of(F64, (problem.planes, *size), results),
    }
    if problem.mode in ("max_backward", "lp_backward"):
        tensors["input"] = source
    if problem.mode == "max_backward":
        indices = [pool_rules.maximum(plane, window)[1] for plane in planes for window in windows]
        tensors["indices"] = Tensor.of(I64, pooled_shape, indices)
    return tensors


@cache
def _tensors(problem: Problem) -> dict[str, Tensor]:
    windows = problem.geometry.windows()
    if problem.mode == "unpool":
        return _unpool(problem, windows)
    return (_forward if problem.mode in FORWARD_MODES else _backward)(problem, windows)


def _is_smoke_window(problem: Problem) -> bool:
    """The large windows that the smoke tier needs to find a narrow accumulator."""
    chosen = {("avg", F16), ("avg", BF16), ("avg", I8), ("sum", F16)}
    large = problem.label == "large-window" and problem.geometry.size == (64, 64)
    return large and (problem.mode, problem.dtype) in chosen


def _problems() -> list[Problem]:
    """Every problem, with enough of the grid in the smoke tier to cover each mode in each type."""
    problems = list(pool_edges.problems())
    for problem in pool_layers.large_windows():
        problems.append(replace(problem, tier="smoke") if _is_smoke_window(problem) else problem)
    missing = {(mode, dtype) for mode in MODES for dtype in legal_types(mode)}
    missing -= {(problem.mode, problem.dtype) for problem in problems if problem.tier == "smoke"}
    for problem in pool_grid.problems():
        pair = problem.mode, problem.dtype
        rank = len(problem.geometry.size)
        smoke = pair in missing and problem.data != "special" and rank > len(missing) % 3
        problems.append(replace(problem, tier="smoke") if smoke else problem)
        if smoke:
            missing.remove(pair)
    assert not missing, f"the smoke tier lacks {missing}"
    return [*problems, *pool_layers.widths(), *pool_layers.networks()]


def build() -> Store:
    store = Store()
    for problem in _problems():
        store.add(problem.settings(), _tensors(replace(problem, tier="standard", batch=0)))
    return store


def build_1_1() -> Store:
    store = Store()
    for problem in pool_added.problems():
        store.add({**problem.settings(), "edition": "1.1"}, _tensors(problem))
    return store
