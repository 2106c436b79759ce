"""Pooling and its gradients in PyTorch, in f64, which holds every pooling type exactly."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from .compare import Comparison, planes_in_range, planes_without, rounding_error
from .files import Problem, input_planes
from .window import Window, window_of


def _call(name: str, x: torch.Tensor, *args: object, **options: object) -> Any:  # noqa: ANN401
    return getattr(functional, f"{name}{x.dim() - 1}d")(x, *args, **options)


def _pads_itself(window: Window) -> bool:
    """PyTorch pads both ends alike, by at most half the kernel."""
    halves = zip(window.begin, window.kernel, strict=True)
    return window.begin == window.end and all(2 * pad <= k for pad, k in halves)


def _padded(x: torch.Tensor, window: Window, value: float) -> torch.Tensor:
    ends = zip(window.begin[::-1], window.end[::-1], strict=True)
    return functional.pad(x, [cells for pair in ends for cells in pair], value=value)


def _can_express(problem: Problem, window: Window) -> bool:
    mode = problem["mode"].removesuffix("_backward")
    if "output_size" in problem:
        return mode in ("max", "avg") and "divisor" not in problem
    if window.is_huge or (window.is_dilated and mode != "max"):
        return False
    # Its 3-D average refuses an input that is smaller than the kernel, even with padding.
    short = any(n < k for n, k in zip(problem["input_size"], window.kernel, strict=True))
    if short and len(window.kernel) == 3 and mode != "max" and _pads_itself(window):
        return False
    # Ceil mode cannot tell padding that was added beforehand, and Lp rescales its last window.
    return not window.ceil or (mode != "lp" and _pads_itself(window))


def _max(problem: Problem, window: Window, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    if "output_size" in problem:
        values, indices = _call("adaptive_max_pool", x, problem["output_size"], return_indices=True)
        return values, indices
    cells = torch.arange(x[0].numel()).reshape(x[:1].shape)
    padding = window.begin if _pads_itself(window) else [0] * len(window.begin)
    if not _pads_itself(window):
        x, cells = _padded(x, window, -math.inf), _padded(cells, window, -1)
    arguments = window.kernel, window.stride, padding, window.dilation
    values, indices = _call("max_pool", x, *arguments, ceil_mode=window.ceil, return_indices=True)
    return values, cells.flatten()[indices]


def _average(problem: Problem, window: Window, x: torch.Tensor) -> torch.Tensor:
    if "output_size" in problem:
        return _call("adaptive_avg_pool", x, problem["output_size"])

    def pool(planes: torch.Tensor, pad: list[int], divisor: int | None) -> torch.Tensor:
        # Only the 2-D and 3-D calls take a divisor, so a row becomes a plane of height 1.
        extra = 1 if planes.dim() == 2 else 0
        lifted = planes.unsqueeze(1) if extra else planes
        geometry = [1] * extra + window.kernel, [1] * extra + window.stride, [0] * extra + pad
        result = _call("avg_pool", lifted, *geometry, window.ceil, include_pad, divisor)
        return result.squeeze(1) if extra else result

    include_pad = problem.get("include_pad", False)
    divisor = 1 if problem["mode"].startswith("sum") else problem.get("divisor")
    if _pads_itself(window):
        return pool(x, window.begin, divisor)
    none = [0] * len(window.begin)
    if divisor or include_pad:
        return pool(_padded(x, window, 0), none, divisor)
    cells = pool(_padded(torch.ones_like(x), window, 0), none, 1)
    return pool(_padded(x, window, 0), none, 1) / cells


def _forward(problem: Problem, window: Window, x: torch.Tensor) -> torch.Tensor:
    if problem["mode"].startswith("max"):
        return _max(problem, window, x)[0]
    if problem["mode"].startswith("lp"):
        magnitudes = _padded(x.abs(), window, 0)
        kernel = window.kernel if len(window.kernel) > 1 else window.kernel[0]
        return _call("lp_pool", magnitudes, problem.get("p", 2), kernel, window.stride)
    return _average(problem, window, x)


def _gradient(problem: Problem, window: Window, x: torch.Tensor, g: torch.Tensor) -> torch.Tensor:
    x = x.clone().requires_grad_()
    return torch.autograd.grad(_forward(problem, window, x), x, g)[0]


def _bounded(problem: Problem, window: Window, x: torch.Tensor) -> Comparison:
    p = problem.get("p", 2) if problem["mode"].startswith("lp") else None
    defined = planes_in_range(x, torch.float64, p)
    if "grad_output" in problem:
        g = problem["grad_output"].double()
        peer = _gradient(problem, window, x, g)
        magnitude = _gradient(problem, window, x, g.abs()).abs()
        defined &= planes_in_range(g, torch.float64, None)
        if problem["mode"] == "max_backward":
            defined &= planes_without(x.isnan() | x.isneginf())
    else:
        peer, magnitude = _forward(problem, window, x), _forward(problem, window, x.abs())
    # A root multiplies the error in 1 / p by the result's logarithm, which is below 750.
    roundings = x[0].numel() + peer[0].numel() + (750 if p else 0)
    tolerance = rounding_error(roundings, magnitude, torch.float64)
    return Comparison(problem["exact"], peer, defined, tolerance)


def requantises(problem: Problem) -> bool:
    return "rescale" in problem or "output_zero_point" in problem


def unrounded(problem: Problem, window: Window, x: torch.Tensor) -> torch.Tensor:
    """An integer sum or average before it is rounded and gets the output's zero point."""
    zero_point = problem.get("zero_point", 0) if problem["mode"] == "avg" else 0
    rescale = torch.tensor(problem.get("rescale", 1), dtype=torch.float32).double()
    return _average(problem, window, x - zero_point) * rescale


def near_a_half(values: torch.Tensor, distance: torch.Tensor) -> torch.Tensor:
    return (values - values.floor() - 0.5).abs() <= distance


def _integer(problem: Problem, window: Window, x: torch.Tensor) -> Comparison:
    zero_point = problem.get("zero_point", 0) if problem["mode"] == "avg" else 0
    value = unrounded(problem, window, x)
    rounded = value.round() + problem.get("output_zero_point", zero_point)
    limits = torch.iinfo(problem["expect"].dtype)
    # A quotient that is rounded and then rescaled may cross a half.
    unsure = near_a_half(value, rounding_error(2, value.abs(), torch.float64))
    defined = ~unsure | (value.abs() > 2**33) | ("rescale" not in problem)
    return Comparison(problem["expect"].double(), rounded.clamp(limits.min, limits.max), defined)


def _unpool(problem: Problem, x: torch.Tensor) -> Comparison:
    """PyTorch leaves the winner among equal indices open. On one thread it is the last."""
    golden = problem["expect"].double()
    rows = (len(x), 1, -1)
    indices = problem["indices"].reshape(rows)
    peer = torch.ops.aten.max_unpool2d(x.reshape(rows), indices, [1, golden[0].numel()])
    return Comparison(golden, peer.reshape(golden.shape))


def comparisons(problem: Problem) -> Iterator[Comparison]:
    x, window = input_planes(problem), window_of(problem)
    if problem["mode"] == "unpool":
        yield _unpool(problem, x)
    elif not _can_express(problem, window):
        return
    elif problem["mode"] == "max":
        values, indices = _max(problem, window, x)
        yield Comparison(problem["expect"].double(), values)
        # PyTorch names the last NaN, and cannot tell -inf from the padding.
        yield Comparison(problem["expect_indices"], indices, values > -math.inf)
    else:
        yield (_bounded if "exact" in problem else _integer)(problem, window, x)
