"""The rules that say which cells each pooling window holds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

Extents = tuple[int, ...]

WINDOW_KINDS = ("valid", "same_upper", "same_lower", "explicit", "global", "adaptive")


class RefusedError(ValueError):
    """The rules make this geometry an error."""


@dataclass(frozen=True)
class Window:
    """The input cells in row-major order, and their count with the declared padding."""

    cells: tuple[int, ...]
    padded_count: int


def _ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


@dataclass(frozen=True)
class Geometry:
    """An input's spatial extents and the windows over it. An empty tuple means the default."""

    size: Extents
    kernel: Extents = ()
    stride: Extents = ()
    kind: str = "valid"
    dilation: Extents = ()
    begin: Extents = ()
    end: Extents = ()
    output_size: Extents = ()
    ceil: bool = False

    def padding(self, axis: int) -> tuple[int, int]:
        if self.kind == "explicit":
            return self.begin[axis], self.end[axis]
        if self.kind not in ("same_upper", "same_lower"):
            return 0, 0
        extent, stride = self.size[axis], self._stride(axis)
        total = max(0, (_ceil_div(extent, stride) - 1) * stride + self._reach(axis) - extent)
        begin = total // 2 if self.kind == "same_upper" else total - total // 2
        return begin, total - begin

    def _stride(self, axis: int) -> int:
        return (self.stride or self.kernel)[axis]

    def _dilation(self, axis: int) -> int:
        return self.dilation[axis] if self.dilation else 1

    def _reach(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self._dilation(axis) + 1

    def _fixed_count(self, axis: int) -> int:
        extent, stride = self.size[axis], self._stride(axis)
        if self.kind in ("same_upper", "same_lower"):
            return _ceil_div(extent, stride)
        begin, end = self.padding(axis)
        room = extent + begin + end - self._reach(axis)
        if not self.ceil:
            return room // stride + 1
        last = _ceil_div(room, stride)
        return last if last * stride - begin >= extent else last + 1

    def spans(self, axis: int) -> Iterator[tuple[range, int]]:
        """Each window's input cells along one axis, and their count with the declared padding."""
        extent = self.size[axis]
        if self.kind in ("global", "adaptive"):
            count = self._count(axis)
            for i in range(count):
                cells = range(i * extent // count, _ceil_div((i + 1) * extent, count))
                yield cells, len(cells)
            return
        begin, end = self.padding(axis)
        stride, reach, step = self._stride(axis), self._reach(axis), self._dilation(axis)
        for start in range(-begin, self._count(axis) * stride - begin, stride):
            cells = range(start if start >= 0 else start % step, min(start + reach, extent), step)
            if not cells:
                raise RefusedError(self)
            yield cells, len(range(start, min(start + reach, extent + end), step))

    def _count(self, axis: int) -> int:
        if self.kind in ("global", "adaptive"):
            return self.output_size[axis] if self.kind == "adaptive" else 1
        if self._fixed_count(axis) < 1:
            raise RefusedError(self)
        return self._fixed_count(axis)

    def _axis_windows(self, axis: int) -> list[Window]:
        return [Window(tuple(cells), padded_count) for cells, padded_count in self.spans(axis)]

    def result_size(self) -> Extents:
        return tuple(sum(1 for _ in self.spans(axis)) for axis in range(len(self.size)))

    def windows(self) -> list[Window]:
        """Every window of a plane, in the row-major order of the outputs."""
        axes = [self._axis_windows(axis) for axis in range(len(self.size))]
        steps = [math.prod(self.size[axis + 1 :]) for axis in range(len(self.size))]
        windows = []
        for sides in itertools.product(*axes):
            offsets = [[x * n for x in side.cells] for side, n in zip(sides, steps, strict=True)]
            cells = tuple(map(sum, itertools.product(*offsets)))
            windows.append(Window(cells, math.prod(side.padded_count for side in sides)))
        return windows

    def settings(self) -> dict[str, object]:
        """The keys of a case file, with defaults left out."""
        if self.kind == "global":
            return {"global": True}
        if self.kind == "adaptive":
            return {"output_size": self.output_size}
        settings: dict[str, object] = {"kernel": self.kernel}
        if self.stride not in ((), self.kernel):
            settings["stride"] = self.stride
        if any(step > 1 for step in self.dilation):
            settings["dilation"] = self.dilation
        if self.kind == "explicit":
            settings["padding"] = {"begin": self.begin, "end": self.end}
        elif self.kind != "valid":
            settings["padding"] = self.kind
        if self.ceil:
            settings["ceil"] = True
        return settings


def padded(
    size: Extents, kernel: Extents, stride: Extents, begin: Extents, end: Extents = ()
) -> Geometry:
    """Explicit padding, the same at both ends unless the end is given."""
    return Geometry(size, kernel, stride, "explicit", begin=begin, end=end or begin)


def adaptive(size: Extents, output_size: Extents) -> Geometry:
    return Geometry(size, kind="adaptive", output_size=output_size)


def whole(size: Extents) -> Geometry:
    return Geometry(size, kind="global")
