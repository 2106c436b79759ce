"""The digests of the seeded pooling problems.

Their data is small whole numbers, so f64 holds every sum exactly, and that makes planes of millions
of cells affordable. Small problems are also worked out by pool_rules, which must agree.
"""

import hashlib
import itertools
import math
import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from . import pool_rules, seeded_tables
from .dtypes import F64
from .geometry import Geometry
from .pool_problem import Problem
from .seeded_problem import Seeded, gradient_plane, input_plane
from .store import Store

DIGEST_DIGITS = 16
# A digest has this in place of a NaN, whose bits vary.
NAN_MARK = 2.0**100
CHECKED_CELLS = 100

Plane = Sequence[float]


def _windows(geometry: Geometry) -> Iterator[tuple[Sequence[int], int]]:
    """Each window's cells in row-major order, and their count with the declared padding."""
    *outer, last = range(len(geometry.size))
    if not outer:
        yield from geometry.spans(last)
        return
    columns = list(geometry.spans(last))
    for sides in itertools.product(*map(geometry.spans, outer)):
        rows = [0]
        for axis, (cells, _) in enumerate(sides):
            rows = [(row + x) * geometry.size[axis + 1] for row in rows for x in cells]
        padded_rows = math.prod(count for _, count in sides)
        for cells, count in columns:
            yield [row + x for row in rows for x in cells], padded_rows * count


def _indices(geometry: Geometry, plane: Plane) -> Iterator[int]:
    order = array("d", (math.inf if math.isnan(x) else x for x in plane))
    return (max(cells, key=order.__getitem__) for cells, _ in _windows(geometry))


def _norm(plane: Plane, cells: Iterable[int], p: int) -> float:
    total = sum(abs(plane[cell]) ** p for cell in cells)
    return math.sqrt(total) if p == 2 else float(total ** (1 / p))


def _divisor(problem: Seeded, call: str, cells: Sequence[int], padded_count: int) -> int:
    if not call.startswith("avg"):
        return 1
    return problem.divisor or (padded_count if call.endswith("+pad") else len(cells))


def _forward(problem: Seeded, call: str, plane: Plane) -> Iterator[float]:
    for cells, padded_count in _windows(problem.geometry):
        if call == "lp":
            yield _norm(plane, cells, problem.p)
        else:
            yield sum(map(plane.__getitem__, cells)) / _divisor(problem, call, cells, padded_count)


def _scattered(problem: Seeded, call: str, plane: Plane, gradient: Plane) -> Plane:
    result = array("d", [0]) * len(plane)
    if call in ("max_backward", "unpool"):
        for cell, value in zip(_indices(problem.geometry, plane), gradient, strict=True):
            result[cell] = value + (result[cell] if call == "max_backward" else 0)
        return result
    for (cells, padded_count), value in zip(_windows(problem.geometry), gradient, strict=True):
        if call == "lp_backward":
            y = _norm(plane, cells, problem.p)
            for cell in filter(plane.__getitem__, cells):
                share = (abs(plane[cell]) / y) ** (problem.p - 1)
                result[cell] += value * math.copysign(share, plane[cell])
        else:
            share = value / _divisor(problem, call, cells, padded_count)
            for cell in cells:
                result[cell] += share
    return result


def _by_the_rules(problem: Seeded, call: str, plane: Plane, gradient: Plane) -> Plane:
    mode, windows = call.removesuffix("+pad"), problem.geometry.windows()
    plain = Problem(mode, F64, problem.geometry, "", call != mode, problem.divisor, p=problem.p)
    if mode == "max":
        return [pool_rules.maximum(plane, window)[0] for window in windows]
    if mode == "lp":
        return [pool_rules.norm(plane, window, problem.p) for window in windows]
    if mode in ("avg", "sum"):
        return [pool_rules.average(plain, plane, window) for window in windows]
    if mode == "unpool":
        indices = [pool_rules.maximum(plane, window)[1] for window in windows]
        return pool_rules.unpool(gradient, indices, len(plane))
    shares = (pool_rules.shares(plain, plane, window) for window in windows)
    return pool_rules.backward(gradient, shares, len(plane))


def _as_f32(values: Iterable[float]) -> bytes:
    return array("f", (NAN_MARK if math.isnan(x) else x + 0.0 for x in values)).tobytes()


def _digest(problem: Seeded, call: str, outputs: int) -> str:
    """Of every plane's results in f32 and then, for max, of every plane's indices in i64."""
    digest, all_indices = hashlib.sha256(), array("q")
    for number, theme in enumerate(problem.themes):
        plane, gradient = input_plane(problem, theme), gradient_plane(problem, number, outputs)
        if call == "max":
            indices = array("q", _indices(problem.geometry, plane))
            all_indices += indices
            results = _as_f32(map(plane.__getitem__, indices))
        elif "backward" in call or call == "unpool":
            results = _as_f32(_scattered(problem, call, plane, gradient))
        else:
            results = _as_f32(_forward(problem, call, plane))
        if len(plane) <= CHECKED_CELLS:
            assert results == _as_f32(_by_the_rules(problem, call, plane, gradient)), problem
        digest.update(results)
    digest.update(all_indices)
    return digest.hexdigest()[:DIGEST_DIGITS]


def _entry(problem: Seeded) -> dict[str, object]:
    assert "lp_backward" not in problem.calls or not {"nan", "special"} & {*problem.themes}
    outputs = math.prod(problem.geometry.result_size())
    digests = {call: _digest(problem, call, outputs) for call in problem.calls}
    return {**problem.settings(), "digests": digests}


def build() -> Store:
    assert sys.byteorder == "little"
    store = Store()
    with ProcessPoolExecutor(2) as workers:
        for entry in workers.map(_entry, dict.fromkeys(seeded_tables.problems())):
            store.add(entry, {})
    return store
