"""Turns the library's pooling and elementwise requests into calls of a port's methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Pool, Port, Unsupported, abi
from .arrays import STORAGE, DLPackTensor, Operands, require_opt_in, values_of, view


def method_of(owner: object, name: str) -> Callable[..., Any]:
    method: Callable[..., Any] | None = getattr(owner, name, None)
    if method is None:
        raise Unsupported(f"it has no {name}")
    return method


def pool_request(port: Port, c: abi.Struct) -> tuple[Pool, Operands]:
    name = abi.PASSES[c.pass_]
    unused = abi.MAX_SPATIAL - c.spatial_rank
    axes = c.axes[unused * abi.AXIS_MEMBERS :]
    sizes, results, kernel, stride, dilation, begin, end = (
        tuple(axes[member :: abi.AXIS_MEMBERS]) for member in range(abi.AXIS_MEMBERS)
    )
    r = Pool(
        mode=abi.MODES[c.mode],
        dtype=abi.DTYPES[c.dtype],
        channels_last=bool(c.layout),
        window=abi.WINDOWS[c.window],
        input_size=sizes,
        output_size=results,
        kernel=kernel,
        stride=stride,
        dilation=dilation,
        pad_begin=begin,
        pad_end=end,
        padding=abi.PADDINGS[c.padding],
        ceil_mode=bool(c.ceil_mode),
        include_pad=bool(c.include_pad),
        divisor=c.divisor or None,
        zero_point=c.zero_point,
        p=c.p,
        rescale=c.rescale,
        output_zero_point=c.output_zero_point,
    )
    if r.dtype == "int16":
        require_opt_in(port, "int16_pooling")
    if (r.rescale, r.output_zero_point) != (1, r.zero_point):
        require_opt_in(port, "rescale")
    operands = Operands(port, channels_last=r.channels_last)
    written = ("output", "grad_input", "indices" if name == "pool" else "")
    for role in ("input", "output", "indices", "grad_output", "grad_input"):
        a = getattr(c, role)
        if a.ndim:
            shape, strides = (v[:2] + v[2 + unused : a.ndim] for v in (a.shape, a.strides))
            tensor = view(a.data, abi.DTYPES[a.dtype], shape, strides)
            setattr(r, role, operands.give(tensor, written=role in written))
    return r, operands


def run_pool(port: Port, c: abi.Struct) -> None:
    method = method_of(port, abi.PASSES[c.pass_])
    r, operands = pool_request(port, c)
    operands.take(method(r))


def whole_view(a: abi.Struct) -> DLPackTensor:
    return view(a.data, abi.DTYPES[a.dtype], a.shape[: a.ndim], a.strides[: a.ndim])


def scalar(data: bytes, dtype: str) -> object:
    """The Python number that an element holds."""
    return values_of(np.frombuffer(data, STORAGE.get(dtype, dtype), 1), dtype).item()


def run_elementwise(port: Port, c: abi.Struct) -> None:
    name = abi.ELEMENTWISE[c.op]
    method = method_of(port, name)
    operands, output = Operands(port), whole_view(c.output)
    if name == "copy":
        source = whole_view(c.input)
        if not (operands.suits(source) and operands.suits(output)):
            raise Unsupported(f"its strides must be {port.strides}")
        argument = operands.give(source)
    elif name == "fill":
        argument = scalar(bytes(c.value), output.dtype)
    else:
        argument = c.divisor if name == "divide" else c.factor
    operands.take(method(operands.give(output, written=True), argument))
