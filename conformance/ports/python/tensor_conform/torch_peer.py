"""PyTorch on the CPU as the benchmark's peer. It offers each way that PyTorch has to do a request,
with every argument made beforehand, and with `out=` where there is one."""

from __future__ import annotations

import math
import os
import warnings
from functools import partial

import torch
import torch.nn.functional as F  # noqa: N812

from tensor_conform import Pool, Tensor
from tensor_conform.peer import Peer, Ways
from tensor_conform.source_port import require
from tensor_conform.torch_port import as_2d, ceil_mode, check_window, lift

# The bindings behind torch.nn.functional take less time to call than torch.ops does.
nn, aten = torch._C._nn, torch.ops.aten
CAPABILITIES = {"baseline": "default", "neon": "default", "avx2": "avx2", "avx512": "avx512"}


def tensor(own: Tensor) -> torch.Tensor:
    """With at least two spatial axes."""
    return torch.from_dlpack(lift(own))


def window(r: Pool) -> list[object]:
    """The arguments of max_pool2d or avg_pool2d, or of their 3-D forms."""
    start = [as_2d(r.kernel, 1), as_2d(r.stride, 1), as_2d(r.pad_begin, 0)]
    if r.mode == "max":
        return [*start, as_2d(r.dilation, 1), ceil_mode(r)]
    return [*start, ceil_mode(r), r.include_pad, 1 if r.mode == "sum" else None]


def is_global(r: Pool) -> bool:
    return r.window != "fixed" and math.prod(r.output_size) == 1


def operator(r: Pool) -> tuple[str, list[object]]:
    """The name of the pooling operator, and its arguments after the input."""
    name = f"{'max' if r.mode == 'max' else 'avg'}_pool{max(len(r.kernel), 2)}d"
    if r.window == "adaptive":
        return f"adaptive_{name}", [as_2d(r.output_size, 1)]
    return name, window(r)


def takes_out(y: torch.Tensor) -> bool:
    """The 3-D operators, but for max_pool3d, ignore the strides of `out=`."""
    return bool(y.ndim < 5 or y.is_contiguous())


def reductions(r: Pool, x: torch.Tensor, y: torch.Tensor) -> Ways:
    """Global pooling as a reduction over the plane."""
    x, y = x.flatten(2), y.flatten(2)
    if r.indices is not None:
        return {
            "max": partial(torch.max, x, 2, keepdim=True, out=(y, tensor(r.indices).flatten(2)))
        }
    if r.mode == "lp":
        return {"vector_norm": partial(torch.linalg.vector_norm, x, r.p, 2, keepdim=True, out=y)}
    name = {"max": "amax", "avg": "mean", "sum": "sum"}[r.mode]
    return {name: partial(getattr(torch, name), x, 2, keepdim=True, out=y)}


def lp_pool(r: Pool, x: torch.Tensor) -> torch.Tensor:
    call = getattr(F, f"lp_pool{x.ndim - 2}d")
    y: torch.Tensor = call(x.abs() if r.p % 2 else x, r.p, as_2d(r.kernel, 1), as_2d(r.stride, 1))
    return y


def quantised(r: Pool, x: torch.Tensor) -> Ways:
    """These operators take a copy of the input, in a quantised tensor."""
    if r.dtype not in ("int8", "uint8") or r.indices is not None or r.mode not in ("max", "avg"):
        return {}
    if r.mode == "max" and (r.window == "adaptive" or max(r.dilation) > 1):
        return {}
    name, arguments = operator(r)
    q = torch._make_per_tensor_quantized_tensor(x, 1.0, r.zero_point)
    call = getattr(torch, f"quantized_{name}") if r.mode == "max" else getattr(nn, name)
    return {f"quantised {name}": partial(call, q, *arguments)}


def max_ways(r: Pool, x: torch.Tensor, y: torch.Tensor) -> Ways:
    name, arguments = operator(r)
    name += "_with_indices" * (r.window != "adaptive")
    found = torch.empty_like(y, dtype=torch.int64) if r.indices is None else tensor(r.indices)
    call = partial(getattr(nn, name), x, *arguments)
    is_written = takes_out(y) or r.window != "adaptive"
    ways: Ways = {name: partial(call, out=(y, found)) if is_written else call}
    if len(r.kernel) == 1 and r.window == "fixed" and r.indices is None and x.is_floating_point():
        lists = r.kernel, r.stride, r.pad_begin, r.dilation
        ways["max_pool1d"] = partial(torch.max_pool1d, x.squeeze(2), *lists, ceil_mode(r))
    return ways


def check(r: Pool) -> None:
    require(r.mode != "lp" or not r.ceil_mode, "PyTorch scales up a short window of Lp")
    check_window(r)


class TorchPeer(Peer):
    name = "torch"
    profile = "pytorch"
    tensors = "dlpack"
    opts_in = ("float8", "int16_pooling", "rescale")

    def __init__(self, options: dict[str, str], index: int) -> None:
        """The options and their defaults are the CPU port's, so that one setting caps both."""
        isa = options.pop("isa", os.environ.get("TENSOR_ISA"))
        threads = options.pop("threads", os.environ.get("TENSOR_THREADS"))
        super().__init__(options, index)
        if isa and isa != "avx512":
            os.environ["ATEN_CPU_CAPABILITY"] = CAPABILITIES[isa]
        torch.set_num_threads(int(threads or 1))
        torch.set_grad_enabled(False)
        warnings.simplefilter("ignore")  # Quantised tensors are deprecated.

    def is_refusal(self, error: Exception) -> bool:
        """With channels last, max of integers takes only planes that their type can number."""
        return super().is_refusal(error) or "numeric_limits<integer_t>" in str(error)

    def results(self, returned: Tensor, outputs: list[Tensor]) -> None:
        results = returned if isinstance(returned, tuple) else (returned,)
        for own, result in zip(outputs, results, strict=False):
            output = torch.from_dlpack(own)
            if result.data_ptr() != output.data_ptr():
                output.copy_((result.int_repr() if result.is_quantized else result).view(own.shape))

    def pool(self, r: Pool) -> Ways:
        check(r)
        x, y = tensor(r.input), tensor(r.output)
        ways = quantised(r, x)
        if r.mode != "max" and not x.is_floating_point():
            return ways
        if is_global(r):
            ways |= reductions(r, x, y)
        if r.mode == "max":
            return ways | max_ways(r, x, y)
        if r.mode == "lp":
            return ways or {"lp_pool": partial(lp_pool, r, x)}
        name, arguments = operator(r)
        call = partial(getattr(nn, name), x, *arguments)
        return ways | {name: partial(call, out=y) if takes_out(y) else call}

    def pool_backward(self, r: Pool) -> Ways:
        check(r)
        x, grad, y = tensor(r.input), tensor(r.grad_output), tensor(r.grad_input)
        name, arguments = operator(r)
        if r.mode == "lp" or name.startswith("adaptive_avg"):
            # Autograd is the only way to these. The forward pass is not timed.
            with torch.enable_grad():
                x.requires_grad_()
                pooled = lp_pool(r, x) if r.mode == "lp" else getattr(F, name)(x, *arguments)
            return {"autograd": partial(torch.autograd.grad, pooled, x, grad, retain_graph=True)}
        if r.mode == "max":
            found = tensor(r.indices)
            if r.window == "adaptive":
                arguments = [found.contiguous() if x.ndim == 5 else found]
            else:
                name, arguments = f"{name}_with_indices", [*arguments, found]
        forms = getattr(aten, f"{name}_backward")
        call = partial(forms.default, grad, x, *arguments)
        if takes_out(y) or name.endswith("_with_indices"):
            call = partial(forms.grad_input, grad, x, *arguments, grad_input=y)
        ways: Ways = {f"{name}_backward": call}
        if is_global(r) and r.mode == "max":
            flat, at, values = y.flatten(2), found.flatten(2), grad.flatten(2)
            ways["scatter_"] = lambda: flat.zero_().scatter_(2, at, values)
        elif is_global(r):
            cells = math.prod(r.input_size) if r.mode == "avg" else 1
            ways["expand"] = lambda: y.copy_(grad / cells)
        return ways

    def unpool(self, r: Pool) -> Ways:
        x, found, y = tensor(r.input), tensor(r.indices), tensor(r.output)
        name = f"max_unpool{x.ndim - 2}d"
        unused = [[1, 1, 1], [0, 0, 0]] * (x.ndim == 5)
        call = partial(getattr(nn, name), x, found, as_2d(r.output_size, 1), *unused)
        flat, at, values = y.flatten(2), found.flatten(2), x.flatten(2)
        return {
            name: partial(call, out=y) if takes_out(y) else call,
            "scatter_": lambda: flat.zero_().scatter_(2, at, values),
        }

    def copy(self, output: Tensor, source: Tensor) -> Ways:
        return {"copy_": partial(torch.from_dlpack(output).copy_, torch.from_dlpack(source))}
