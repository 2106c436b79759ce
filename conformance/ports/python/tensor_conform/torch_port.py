"""PyTorch's pooling and tensor operations, on any device, and torch.distributed."""

from __future__ import annotations

import math
import re
from typing import Any

import torch
from numpy.lib.stride_tricks import as_strided

from tensor_conform import Allgather, Group, Pool, Tensor
from tensor_conform.arrays import DLPackTensor, WrongShape
from tensor_conform.source_port import SourcePort, require
from tensor_conform.torch_group import ProcessGroup, close_groups

LARGEST_INT = 2**31 - 1


class StridesIgnored(Exception):  # noqa: N818
    pass


def as_2d(values: tuple[int, ...], filler: int) -> list[int]:
    return [filler] * (2 - len(values)) + list(values)


def is_quantised(r: Pool) -> bool:
    return r.mode == "avg" and r.dtype in ("int8", "uint8")


def check_window(r: Pool) -> None:
    keeps_scale = (r.rescale, r.output_zero_point) == (1, r.zero_point)
    require(keeps_scale, "PyTorch's average keeps its input's scale and zero point")
    require(r.zero_point == 0 or is_quantised(r), "only 8-bit integers have a zero point")
    if r.window == "adaptive":
        require(r.mode in ("max", "avg") and not r.divisor, "adaptive windows have max and average")
        return
    require(r.pad_begin == r.pad_end, "PyTorch pads both ends alike")
    require(r.mode == "max" or max(r.dilation) == 1, "only max has dilation")
    require(r.mode != "lp" or not any(r.pad_begin), "Lp has no padding")
    halves = zip(r.pad_begin, r.kernel, strict=True)
    require(all(2 * pad <= k for pad, k in halves), "padding is at most half of the kernel")
    require(max(r.kernel + r.stride + r.dilation) <= LARGEST_INT, "a window's sizes have 32 bits")


def ceil_mode(r: Pool) -> bool:
    return r.ceil_mode and not r.padding.startswith("same")


def is_adaptive(r: Pool) -> bool:
    """PyTorch's global pooling is adaptive pooling with one output."""
    return r.window != "fixed" and r.mode in ("max", "avg") and not r.divisor


def window_arguments(r: Pool, *, lifted: bool) -> str:
    """Those of max_pool or avg_pool. If `lifted`, one axis is given as two."""
    lists = [(r.kernel, 1), (r.stride, 1), (r.pad_begin, 0)] + [(r.dilation, 1)] * (r.mode == "max")
    arguments: list[object] = [as_2d(v, filler) if lifted else list(v) for v, filler in lists]
    arguments.append(ceil_mode(r))
    if r.mode != "max":
        arguments.append(r.include_pad)
        arguments += [1 if r.mode == "sum" else r.divisor] * (lifted or len(r.kernel) > 1)
    return ", ".join(map(str, arguments))


def lp_call(r: Pool) -> str:
    p = "math.inf" if math.isinf(r.p) else r.p
    kernel, stride = (v if len(v) > 1 else v[0] for v in (r.kernel, r.stride))
    return f"F.lp_pool{len(r.kernel)}d(x, {p}, {kernel}, {stride}, {ceil_mode(r)})"


def lift(tensor: Tensor) -> Tensor:
    """PyTorch's own one-dimensional operations are two-dimensional ones with a single row."""
    if tensor is None or len(tensor.shape) > 3:
        return tensor
    (batch, channels, width), strides = tensor.shape, tensor.array.strides
    shape, steps = (batch, channels, 1, width), (*strides[:2], width * strides[2], strides[2])
    return DLPackTensor(as_strided(tensor.array, shape, steps), tensor.dtype)


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().view(getattr(torch, f"int{8 * tensor.itemsize}"))


def has_new_strides(out: torch.Tensor, own: DLPackTensor) -> bool:
    axes = zip(own.shape, own.array.strides, out.stride(), strict=True)
    return 0 not in own.shape and any(n > 1 and was != now * out.itemsize for n, was, now in axes)


def disagree(out: torch.Tensor, plain: torch.Tensor) -> bool:
    """By far more than rounding could explain."""
    if out.shape != plain.shape or torch.equal(bits_of(out), bits_of(plain)):
        return False
    if not out.is_floating_point():
        return True
    tolerance = plain.nan_to_num(0, 0, 0).abs().max().item() / 16
    return not torch.allclose(out, plain, rtol=0, atol=tolerance, equal_nan=True)


class Torch(SourcePort):
    name = "torch"
    profile = "pytorch"
    strides = "nonnegative"
    option_names = "device, backend"
    refusal = re.compile(
        r"^NotImplementedError|not implemented for|(?:not|n't) (?:yet )?support|[Uu]nsupported"
        r"|Invalid scalar type|Cannot use ReduceOp|can't be cast to the desired|Input dtype must be"
        r"|: output must be contiguous|cannot be converted to type"
    )

    def __init__(self, options: dict[str, str], index: int) -> None:
        super().__init__(options, index)
        self.device = torch.device(options.pop("device", "cpu"))
        self.backend = options.pop("backend", "")
        self.refuse_rest(options)
        self.is_host = self.device.type == "cpu"
        module = getattr(torch, self.device.type, None)
        if not self.is_host and self.device.index is None and hasattr(module, "device_count"):
            self.device = torch.device(self.device.type, index % max(module.device_count(), 1))  # type: ignore[union-attr]
        torch.zeros(1).to(self.device).cpu()
        if self.backend and not self.backend_is_there():
            raise ValueError(f"torch.distributed has no backend {self.backend}")
        self.description = f"PyTorch {torch.__version__} on {self.device.type}"
        self.description += f", with {self.backend}" * bool(self.backend)
        self.setup = (
            "import math\nimport torch\nimport torch.distributed as dist\n"
            "import torch.nn.functional as F\naten = torch.ops.aten\n"
            f'device = torch.device("{self.device.type}")\n'
        )
        self.names: dict[str, Any] = {}
        self.execute(self.setup, self.names)
        self.names["device"] = self.device

    def backend_is_there(self) -> bool:
        parts = (part.split(":")[-1] for part in self.backend.split(","))
        return all(torch.distributed.is_backend_available(part) for part in parts)

    def close(self) -> None:
        close_groups()

    def run(
        self, part: str, source: str, unrecorded: dict[str, object] | None = None, **values: Tensor
    ) -> dict[str, Any]:
        """The source leaves its results in `y` and `indices`, or gives those names new tensors."""
        values = {name: value for name, value in values.items() if value is not None}
        self.record(part, source, values)
        host = {k: torch.from_dlpack(v) for k, v in values.items() if isinstance(v, DLPackTensor)}
        given = {name: tensor.to(self.device) for name, tensor in host.items()}
        names = {**self.names, **values, **given, **(unrecorded or {})}
        self.execute(source, names)
        for name in host.keys() & {"y", "indices"}:
            own, result = values[name], names[name]
            if result.shape != own.shape:
                raise WrongShape(result.shape, own.shape)
            if result.dtype != host[name].dtype:
                raise TypeError(f"the result is of type {result.dtype}, and should be {own.dtype}")
            if result.data_ptr() != own.array.ctypes.data or not self.is_host:
                own.array[...] = bits_of(result.cpu()).numpy().view(own.array.dtype)
        return names

    def call(
        self, op: str, arguments: str, outputs: str, before: str = "", **values: Tensor
    ) -> None:
        """Runs an operator that has a form with `outputs`. On the host that form is used, so the
        results go straight into the suite's buffers."""
        results = "y, indices" if "indices" in outputs else "y"
        plain = f"{results} = aten.{op}({arguments})"
        if not self.is_host:
            self.run("pool", before + plain, **values)
            return
        into = f"aten.{op}({arguments}, {outputs})"
        names = self.run("pool", before + into, **values)
        # Operators that ignore an output's strides fail in many ways. This gives those one name.
        written = {name: names[name] for name in ("y", "indices") if name in names}
        ignored = any(has_new_strides(out, values[name]) for name, out in written.items())
        if not ignored and not all(out.is_contiguous() for out in written.values()):
            self.execute(plain, names)
            ignored = any(disagree(out, names[name]) for name, out in written.items())
        if ignored:
            views, both = ", ".join(f"{name}[...]" for name in written), ", ".join(written)
            check = f"torch.testing.assert_close(out, [{both}], equal_nan=True)"
            source = f"{before}out = [{views}]\n{into}\n{plain}\n{check}"
            for name in written:
                values[name].array[...] = 0
            self.record("pool", source, values)
            raise StridesIgnored("a result is wrong only in an out= tensor with these strides")

    def pool(self, r: Pool) -> None:
        check_window(r)
        axes, adaptive = len(r.kernel), is_adaptive(r)
        kind = "adaptive_" * adaptive + ("max" if r.mode == "max" else "avg")
        if is_quantised(r):
            window = str(as_2d(r.output_size, 1)) if adaptive else window_arguments(r, lifted=True)
            source = f"q = torch._make_per_tensor_quantized_tensor(x, 1.0, {r.zero_point})\n"
            source += f"y = F.{kind}_pool{max(axes, 2)}d(q, {window}).int_repr()"
            self.run("pool", source, x=lift(r.input), y=lift(r.output))
        elif r.mode == "lp":
            self.run("pool", f"y = {lp_call(r)}", x=r.input, y=r.output)
        elif axes == 1 and r.mode != "sum" and not r.divisor and r.indices is None:
            window = str(list(r.output_size)) if adaptive else window_arguments(r, lifted=False)
            self.run("pool", f"y = F.{kind}_pool1d(x, {window})", x=r.input, y=r.output)
        elif r.window == "global" and kind == "adaptive_avg":
            self.run("pool", f"y = F.adaptive_avg_pool{axes}d(x, 1)", x=r.input, y=r.output)
        else:
            window = str(as_2d(r.output_size, 1)) if adaptive else window_arguments(r, lifted=True)
            op = f"{kind}_pool{max(axes, 2)}d" + "_with_indices" * (kind == "max")
            outputs = "out=y"
            if r.mode == "max":
                spare = "torch.empty_like(y, dtype=torch.int64)"
                outputs += f", indices={'indices' if r.indices else spare}"
            tensors = {"x": lift(r.input), "y": lift(r.output), "indices": lift(r.indices)}
            self.call(op, f"x, {window}", outputs, **tensors)

    def pool_backward(self, r: Pool) -> None:
        check_window(r)
        if r.mode == "lp":
            source = f"x.requires_grad_()\n(y,) = torch.autograd.grad({lp_call(r)}, x, grad)"
            self.run("pool", source, x=r.input, grad=r.grad_output, y=r.grad_input)
            return
        rank = max(len(r.kernel), 2)
        tensors = {"grad": lift(r.grad_output), "found": lift(r.indices), "y": lift(r.grad_input)}
        layout = f"channels_last{'_3d' * (rank == 3)}" if r.channels_last else "contiguous_format"
        before = f"x = torch.zeros_like(y, memory_format=torch.{layout})\n"
        if not is_adaptive(r):
            op = f"max_pool{rank}d_with_indices" if r.mode == "max" else f"avg_pool{rank}d"
            arguments = f"grad, x, {window_arguments(r, lifted=True)}" + ", found" * (
                r.mode == "max"
            )
            self.call(f"{op}_backward", arguments, "grad_input=y", before, **tensors)
        elif r.mode == "max":
            # The 3-D operator takes only indices that are laid out as its forward pass makes them.
            arguments = "grad, x, found" + ".contiguous()" * (rank == 3)
            self.call(
                f"adaptive_max_pool{rank}d_backward", arguments, "grad_input=y", before, **tensors
            )
        else:
            pooled = f"F.adaptive_avg_pool{rank}d(x.requires_grad_(), {as_2d(r.output_size, 1)})"
            self.run("pool", f"{before}(y,) = torch.autograd.grad({pooled}, x, grad)", **tensors)

    def unpool(self, r: Pool) -> None:
        rank = max(len(r.output_size), 2)
        arguments = f"x, found, {as_2d(r.output_size, 1)}" + ", [1, 1, 1], [0, 0, 0]" * (rank == 3)
        tensors = {"x": lift(r.input), "found": lift(r.indices), "y": lift(r.output)}
        self.call(f"max_unpool{rank}d", arguments, "out=y", **tensors)

    def copy(self, output: Tensor, source: Tensor) -> None:
        self.run("tensor", "y.copy_(x)", x=source, y=output)

    def fill(self, output: Tensor, value: float) -> None:
        self.run("tensor", "y.fill_(value)", y=output, value=value)

    def divide(self, output: Tensor, divisor: int) -> None:
        if "float" in output.dtype:
            self.run("tensor", "y.div_(divisor)", y=output, divisor=divisor)
            return
        limits = torch.iinfo(getattr(torch, output.dtype))
        require(limits.min <= divisor <= limits.max, "the divisor must fit the tensor's type")
        self.run("tensor", 'y.div_(divisor, rounding_mode="trunc")', y=output, divisor=divisor)

    def scale(self, output: Tensor, factor: float) -> None:
        self.run("tensor", "y.mul_(factor)", y=output, factor=factor)

    def group(self, rank: int, ranks: int, allgather: Allgather) -> Group:
        return ProcessGroup(self, rank, ranks, allgather)
