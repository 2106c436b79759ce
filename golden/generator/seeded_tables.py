"""The seeded pooling problems."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from .geometry import Extents, Geometry, RefusedError, adaptive, padded, whole
from .seeded_problem import ALL_THEMES, COMMON_CALLS, PADDED_CALLS, RARE_CALLS, Seeded

# Where a field of 8 or 16 bits, a block of threads or a grid of blocks runs out.
LIMITS = (1 << 8, 1 << 12, 1 << 16)
# Where an f32 stops counting.
VAST = 1 << 24

FINITE_THEMES = ALL_THEMES[: ALL_THEMES.index("nan")]
ALL_CALLS = (*COMMON_CALLS, *PADDED_CALLS, *RARE_CALLS)


def _cubic(size: Extents, kernel: int, stride: int, pad: int = 0) -> Geometry:
    kernels, strides, pads = ((value,) * len(size) for value in (kernel, stride, pad))
    return padded(size, kernels, strides, pads) if pad else Geometry(size, kernels, strides)


def _with(extents: Extents, axis: int, value: int) -> Extents:
    return (*extents[:axis], value, *extents[axis + 1 :])


def _is_legal(geometry: Geometry) -> bool:
    try:
        geometry.result_size()
    except RefusedError:
        return False
    return True


# ---- The windows of real networks, at their edges ----


def _edge_sizes(rank: int, kernel: int) -> tuple[Extents, ...]:
    """Odd, even and one-cell extents, with rows that are longer and shorter than a vector."""
    odd = max(kernel | 1, 5)
    return (
        ((67,), (70,), (kernel,), (1,)),
        ((7, 35), (8, 36), (9, 8), (8, 7), (1, 11), (10, 1), (1, 1)),
        ((odd, odd, odd + 2), (odd + 1,) * 3, (1, odd + 1, odd), (odd, odd + 1, 1)),
    )[rank - 1]


def _paddings(size: Extents, kernel: Extents, stride: Extents) -> Iterator[Geometry]:
    pads = dict.fromkeys(tuple(min(k // 2, most) for k in kernel) for most in (0, 1, 3))
    for pad, ceil in itertools.product(pads, (False, True)):
        plain = padded(size, kernel, stride, pad) if any(pad) else Geometry(size, kernel, stride)
        yield replace(plain, ceil=ceil)
    if max(kernel) > 1:
        yield Geometry(size, kernel, stride, "same_upper")
    if 2 in kernel or (max(kernel) > 1 and 2 in stride):
        yield Geometry(size, kernel, stride, "same_lower")


def _fast_paths() -> Iterator[Seeded]:
    shapes = [
        ((kernel,) * rank, (stride,) * rank)
        for rank, kernel, stride in itertools.product((1, 2, 3), (1, 2, 3, 5, 7), (1, 2))
    ]
    shapes += [((3, 3), (3, 3)), ((1, 2), (1, 2)), ((3, 1), (2, 1)), ((1, 3, 3), (1, 2, 2))]
    for kernel, stride in shapes:
        for size in _edge_sizes(len(kernel), max(kernel)):
            for geometry in filter(_is_legal, _paddings(size, kernel, stride)):
                has_edge = geometry.kind != "valid" or geometry.ceil
                rare = ("sum", "lp") if len(size) == 2 and min(size) > 1 else ()
                yield Seeded("fast-path", geometry, COMMON_CALLS + PADDED_CALLS * has_edge + rare)
    for size in (*_edge_sizes(1, 7), *_edge_sizes(2, 7), (7, 7), (14, 14), *_edge_sizes(3, 3)):
        for geometry in (whole(size), adaptive(size, (1,) * len(size))):
            yield Seeded("fast-path", geometry, (*COMMON_CALLS, "sum", "lp"))


def _divisors() -> Iterator[Seeded]:
    """The divisor decides how wide a port makes its integer sums, in each of its kernels."""
    windows = ((2, 2, 0), (3, 2, 1), (3, 1, 1), (7, 1, 3), (3, 3, 0), (5, 1, 0), (7, 1, 0))
    for geometry in (*(_cubic((8, 14), *window) for window in windows), whole((8, 14))):
        for divisor in (4, 129, 1 << 31):
            yield Seeded("divisor", geometry, ("avg",), divisor=divisor)


# ---- Extents past the limits of hardware ----


def _extent(geometry: Geometry, calls: tuple[str, ...] = COMMON_CALLS) -> Seeded:
    """The larger a plane, the fewer there are. Long windows keep those whose far cells matter."""
    cells, outputs = math.prod(geometry.size), math.prod(geometry.result_size())
    themes: tuple[str, ...] = FINITE_THEMES if "lp_backward" in calls else ALL_THEMES
    if max(cells, outputs) > 10_000:
        themes = ("mixed", "high") if cells < 64 * outputs else ("sparse", "high", "mixed")
        themes += ("nan",) * ("lp_backward" not in calls and cells < 200_000)
    return Seeded("extent", geometry, calls, themes)


def _long_axes(limit: int) -> Iterator[Seeded]:
    """Both the input and the output cross the limit, on each axis in turn."""
    for rank in (1, 2, 3):
        calls = ALL_CALLS if rank == 1 or (rank == 2 and limit < LIMITS[-1]) else COMMON_CALLS
        for axis in range(rank):
            thin = (2,) * rank
            yield _extent(_cubic(_with(thin, axis, limit + 37), 3, 1, 1), calls)
            halved = _with(thin, axis, 2 * limit + 74)
            yield _extent(_cubic(halved, 2, 2))
            if rank < 3 or limit < LIMITS[-1]:
                yield _extent(replace(_cubic(halved, 3, 2, 1), ceil=True))
            outputs = _with((1,) * rank, axis, limit + 5)
            yield _extent(adaptive(_with(outputs, axis, 3 * limit // 2 + 11), outputs))
    yield _extent(adaptive((limit // 3 + 2,), (limit + 5,)))


def _large_planes(limit: int) -> Iterator[Seeded]:
    """The cells of a plane cross the limit, though no axis does."""
    side, edge = math.isqrt(limit) + 1, round(limit ** (1 / 3)) + 1
    for size in ((side + 2, side), (edge, edge + 1, edge + 2)):
        yield _extent(_cubic(size, 3, 2, 1), (*COMMON_CALLS, "unpool"))
        yield _extent(_cubic(size, 2, 2))
        yield _extent(whole(size), (*COMMON_CALLS, "sum", "lp"))
        yield _extent(adaptive(size, (3,) * len(size)))
    yield _extent(_cubic((side + 2, side), 3, 1, 1))
    yield _extent(adaptive((side + 44, side // 2), (side + 2, side)))


def _large_windows(limit: int) -> Iterator[Seeded]:
    """The cells of a window cross the limit, and so do the stride, dilation and padding."""
    side, calls = math.isqrt(limit) + 1, (*COMMON_CALLS, *PADDED_CALLS, "sum", "lp")
    yield _extent(_cubic((3 * limit // 2 + 9,), limit + 3, limit // 4 + 1, 2), calls)
    yield _extent(_cubic((3 * side // 2, side + 1), side, side // 3, 1), calls)
    yield _extent(padded((limit + 9, 2), (limit + 3, 2), (3, 1), (1, 0)), calls)
    yield _extent(_cubic((2 * limit + 9,), 3, limit + 1))
    yield _extent(Geometry((limit + 30,), (2,), (1,), dilation=(limit + 1,)))
    yield _extent(_cubic((9,), limit + 5, limit // 2 + 1, limit + 1), calls)


def _octaves() -> Iterator[Seeded]:
    """Between the limits: rows, columns and global windows of every octave."""
    for octave in range(5, 21):
        extent, side = (1 << octave) + 2 * octave + 1, math.isqrt(3 << octave - 1)
        yield _extent(whole((extent,) if octave % 2 else (side, side + 1)), (*COMMON_CALLS, "sum"))
        if octave in range(6, 16):
            yield _extent(_cubic((5, extent), 3, 2, 1))
            yield _extent(_cubic((extent, 3), 3, 1, 1))
        if octave in range(8, 16, 2):
            yield _extent(whole((1 << octave // 2,) * 2))
    for kernel in (9, 13, 31):
        yield _extent(_cubic((35, 70), kernel, 1, kernel // 2))
    yield _extent(_cubic((700,), 259, 1, 129))
    yield _extent(_cubic((1031, 1029), 3, 2, 1))


def _long_overlaps() -> Iterator[Seeded]:
    """Windows and axes that are both long, where running sums and running maxima pay."""
    calls = (*COMMON_CALLS, "avg+pad", "sum")
    for extent, kernel, stride in (
        (1031, 16, 1),
        (1031, 101, 1),
        (4133, 32, 1),
        (4133, 75, 15),
        (8209, 65, 2),
        (16411, 25, 1),
        (16411, 400, 160),
        (65573, 17, 1),
    ):
        yield _extent(_cubic((extent,), kernel, stride, kernel % 2 * (kernel // 2)), calls)
    size: Extents
    for size, kernel in (((13, 523), 11), ((523, 17), 16), ((9, 9, 131), 8)):
        yield _extent(_cubic(size, kernel, 1))
    for size in ((4133,), (9, 293), (293, 9), (5, 37, 38)):
        yield _extent(replace(_cubic(size, 3, 1, 2), dilation=(2,) * len(size)))
        yield _extent(replace(_cubic(size, 2, 3), dilation=(3,) * len(size), ceil=True))
        yield _extent(Geometry(size, (4,) * len(size), (3,) * len(size), "same_lower"))


def _vast() -> Iterator[Seeded]:
    size = (VAST + 4099,)
    yield Seeded("extent", _cubic(size, 3, 2, 1), (*COMMON_CALLS, "unpool"), ("mixed",))
    yield Seeded("extent", _cubic(size, 2, 1), ("max",), ("mixed",))
    yield Seeded("extent", adaptive(size, (4093,)), ("max", "avg"), ("mixed",))
    yield Seeded("extent", whole(size), ("max", "avg"), ("high",))
    # In so long a sum, the bound for any order tells little unless the sum is exact.
    yield Seeded("extent", whole((VAST + 8197,)), ("avg", "sum"), ("sparse",))
    yield Seeded("extent", whole((4099, 4097)), ("max", "avg"), ("sparse",))


def _many_planes() -> Iterator[Seeded]:
    """The runner takes these to large batches and channel counts."""
    for geometry in (_cubic((3, 4), 3, 2, 1), _cubic((5,), 2, 1), whole((2, 3))):
        yield Seeded("planes", geometry, (*COMMON_CALLS, *RARE_CALLS), FINITE_THEMES)
    for geometry in (_cubic((2, 2, 3), 2, 1), adaptive((3, 3), (2, 2)), _cubic((2, 4), 2, 2)):
        yield Seeded("planes", geometry)
    for geometry in (_cubic((15, 14), 3, 2, 1), _cubic((14, 14), 2, 2), whole((7, 7))):
        yield Seeded("ladder", geometry, (*COMMON_CALLS, "sum"))
    yield Seeded("ladder", _cubic((12, 13), 2, 2), ("lp", "lp_backward", "unpool"), FINITE_THEMES)
    yield Seeded("ladder", adaptive((13, 10), (6, 7)))


# ---- Unusual memory, and sequences of calls ----

_TYPICAL = (
    _cubic((9, 10), 3, 2, 1),
    _cubic((8, 18), 2, 2),
    _cubic((21,), 3, 1, 1),
    _cubic((3, 4, 5), 2, 1),
    whole((5, 7)),
    adaptive((7, 10), (3, 4)),
)


def _views() -> Iterator[Seeded]:
    for geometry in (*_TYPICAL, _cubic((1, 9), 3, 1, 1), _cubic((9, 1), 3, 2, 1)):
        calls = (*COMMON_CALLS, *RARE_CALLS)
        yield Seeded("view", geometry, calls, FINITE_THEMES)
        scatters = tuple(call for call in calls if "backward" in call or call == "unpool")
        for gradient in ("constant", "flat"):
            yield Seeded("broadcast", geometry, scatters, FINITE_THEMES, gradient)
        yield Seeded("broadcast", geometry, ("max", "avg", "lp"), ("flat",))
        for stripes in ("rows", "columns") * (len(geometry.size) > 1):
            yield Seeded("broadcast", geometry, calls, FINITE_THEMES, stripes=stripes)


def _one_change(home: Geometry) -> Iterator[tuple[str, Geometry]]:
    lists = {"size": home.size, "output_size": home.output_size}
    if home.kernel:
        lists |= {"kernel": home.kernel, "stride": home.stride, "begin": home.begin}
        lists |= {"end": home.end, "dilation": (1,) * len(home.size)}
        yield "ceil", replace(home, ceil=True)
    for key, values in lists.items():
        for axis, value in enumerate(values):
            changed = replace(home, **{key: _with(values, axis, value + 1)})  # type: ignore[arg-type]
            yield f"{key}{axis}", changed
    yield "axes", replace(home, size=home.size[::-1])


def _neighbours() -> Iterator[Seeded]:
    """In the first two homes most changes keep every shape, which is all that some caches key."""
    homes = (
        padded((6, 9), (2, 2), (3, 4), (0, 0)),
        padded((6, 6, 5), (2, 2, 2), (3, 3, 3), (0, 0, 0)),
        _cubic((9, 10), 3, 2, 1),
        padded((9, 7), (3, 3), (2, 2), (0, 0)),
        _cubic((10,), 3, 2, 1),
        adaptive((7, 10), (3, 4)),
        whole((5, 7)),
    )
    for geometry in homes:
        home = Seeded("home", geometry, ALL_CALLS, FINITE_THEMES)
        yield home
        near = replace(home, label="neighbour")
        for name, changed in _one_change(geometry):
            calls = (*COMMON_CALLS, "avg+pad")
            if changed != geometry:
                yield replace(near, geometry=changed, calls=calls, differs=name)
        yield replace(near, calls=("avg", "avg_backward"), divisor=5, differs="divisor")
        yield replace(near, calls=("lp", "lp_backward"), p=3, differs="p")


def problems() -> Iterator[Seeded]:
    yield from _fast_paths()
    yield from _divisors()
    yield from _views()
    yield from _neighbours()
    for geometry in _TYPICAL:
        yield Seeded("sequence", geometry, (*COMMON_CALLS, *RARE_CALLS), FINITE_THEMES)
    yield from _many_planes()
    for limit in LIMITS:
        yield from _long_axes(limit)
        yield from _large_planes(limit)
        yield from _large_windows(limit)
    yield from _octaves()
    yield from _long_overlaps()
    yield from _vast()
