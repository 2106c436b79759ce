"""Every mode, type, spatial rank and kind of window, with the other options covered in pairs."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .dtypes import DATA_KINDS, I8, U8, DType
from .geometry import WINDOW_KINDS, Extents, Geometry, RefusedError, adaptive, whole
from .pool_problem import MODES, Problem, legal_types
from .rng import Rng

VARIANTS = [
    (mode, divisor)
    for mode in MODES
    for divisor in (("cells", "include_pad", "explicit") if mode.startswith("avg") else ("",))
]
EXTENTS = {1: range(9, 24), 2: range(5, 11), 3: range(3, 7)}
ZERO_POINTS: dict[DType, Extents] = {I8: (0, -7, 5, 20), U8: (0, 128, 121, 37)}
POWERS = (1, 2, 3, 1.5, 2, 2.5)

Setting = tuple[str, object]


def _distinct(rng: Rng, values: Sequence[int], rank: int) -> Extents:
    return tuple(rng.shuffled(values)[:rank])


def _draw_fixed(rng: Rng, size: Extents, kind: str, *, dilated: bool) -> Geometry:
    rank = len(size)
    kernel = _distinct(rng, range(1, 5) if rank == 3 else range(2, 6), rank)
    stride = _distinct(rng, range(1, 5 if rank == 1 else 4), rank)
    dilation = _distinct(rng, (1, 2, 3), rank) if dilated else ()
    begin, end = (tuple(rng.between(0, k - 1) for k in kernel) for _ in range(2))
    return Geometry(size, kernel, stride, kind, dilation, begin, end)


def _options_matter(geometry: Geometry, *, dilated: bool) -> bool:
    """Whether ignoring the dilation, the kind of padding or ceil mode would change the windows."""
    if dilated and not any(
        min(kd) > 1 for kd in zip(geometry.kernel, geometry.dilation, strict=True)
    ):
        return False
    pads = [geometry.padding(axis) for axis in range(len(geometry.size))]
    if geometry.kind != "valid" and all(begin == end for begin, end in pads):
        return False
    if geometry.ceil and geometry.kind in ("valid", "explicit"):
        return geometry.result_size() != replace(geometry, ceil=False).result_size()
    return True


def draw_geometry(rng: Rng, rank: int, kind: str, *, ceil: bool, dilated: bool) -> Geometry:
    while True:
        size = _distinct(rng, EXTENTS[rank], rank)
        if kind == "global":
            return whole(size)
        if kind == "adaptive":
            outputs = (rng.choice((rng.between(2, n - 1), rng.between(1, n + 3))) for n in size)
            geometry = adaptive(size, tuple(outputs))
            if geometry.output_size != size and 2 <= math.prod(geometry.output_size) <= 36:
                return geometry
            continue
        geometry = replace(_draw_fixed(rng, size, kind, dilated=dilated), ceil=ceil)
        try:
            outputs_fit = 3 <= math.prod(geometry.result_size()) <= 36
            if outputs_fit and _options_matter(geometry, dilated=dilated):
                return geometry
        except RefusedError:
            continue


def _pairs(fixed: Sequence[Setting], chosen: Sequence[Setting]) -> list[tuple[Setting, Setting]]:
    return [*itertools.product(fixed, chosen), *itertools.combinations(chosen, 2)]


def _choices(mode: str, kind: str) -> list[list[Setting]]:
    fixed_window = kind not in ("global", "adaptive") and mode != "unpool"
    flags = (False, True) if fixed_window else (False,)
    return [
        [("ceil", ceil), ("dilated", dilated), ("data", data)]
        for ceil, dilated, data in itertools.product(flags, flags, DATA_KINDS)
    ]


def _with_mode_options(problem: Problem, divisor: str, rng: Rng, turn: int) -> Problem:
    if divisor == "explicit":
        cells = max(len(window.cells) for window in problem.geometry.windows())
        value = rng.choice((cells + 1, 2 * cells + 2, cells // 2 + 1))
        problem = replace(problem, divisor=value, include_pad=rng.one_in(4))
    if divisor == "include_pad":
        problem = replace(problem, include_pad=True)
    if problem.mode == "avg" and problem.dtype in ZERO_POINTS:
        return replace(problem, zero_point=ZERO_POINTS[problem.dtype][turn % 4])
    if problem.mode.startswith("lp"):
        return replace(problem, p=POWERS[turn % len(POWERS)])
    if problem.mode == "unpool":
        return replace(problem, label="after-" + problem.geometry.kind.replace("_", "-"))
    return problem


def problems() -> Iterator[Problem]:
    """Each point of the grid takes the ceil, dilation and data whose pairs are rarest so far."""
    seen: Counter[tuple[Setting, Setting]] = Counter()
    wanted = set()
    for mode, divisor in VARIANTS:
        points = itertools.product(enumerate(legal_types(mode)), EXTENTS, enumerate(WINDOW_KINDS))
        for (type_turn, dtype), rank, (kind_turn, kind) in points:
            rng = Rng("grid", mode, divisor, dtype.name, rank, kind)
            axes: list[Setting] = [("dtype", dtype.name), ("rank", rank), ("kind", kind)]
            # Stronger than pairs: each mode meets the options with every type, rank and kind.
            fixed = [*axes, *((f"{mode} {divisor} {name}", value) for name, value in axes)]
            options = [(_pairs(fixed, chosen), chosen) for chosen in _choices(mode, kind)]
            wanted |= {pair for pairs, _ in options for pair in pairs}
            pairs, chosen = max(
                rng.shuffled(options),
                key=lambda option: sum(1 << 20 >> 4 * seen[pair] for pair in option[0]),
            )
            seen.update(pairs)
            ceil, dilated, data = (value for _, value in chosen)
            geometry = draw_geometry(rng, rank, kind, ceil=bool(ceil), dilated=bool(dilated))
            problem = Problem(mode, dtype, geometry, str(data))
            yield _with_mode_options(problem, divisor, rng, type_turn + rank + kind_turn)
    assert wanted <= set(seen), f"pairs never met: {wanted - set(seen)}"
