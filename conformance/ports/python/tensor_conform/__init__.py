"""What a port in Python is written against. docs/porting.md is the guide."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

# A NumPy array, or for a port whose `tensors` is "dlpack", an object that has `__dlpack__`.
Tensor = Any
# Gathers a picklable value from every rank of a new group, in rank order.
Allgather = Callable[[Any], list[Any]]
Reduction = Literal["sum", "prod", "min", "max", "avg", "and", "or", "xor"]
# What a port written for an earlier suite cannot know. See Port.opts_in.
Addition = Literal["float8", "int16_pooling", "rescale"]


class Unsupported(Exception):  # noqa: N818
    """Raise it, with the reason, for a request that the port cannot express."""


@dataclass
class Pool:
    """A pooling request, already checked. Its tensors are indexed [batch, channel, *spatial] in
    both layouts, which differ only in their strides. Tuples have an entry for each spatial axis."""

    mode: Literal["max", "avg", "sum", "lp"]
    dtype: str  # Such as "float32", "bfloat16" or "uint8".
    channels_last: bool
    window: Literal["fixed", "global", "adaptive"]
    input_size: tuple[int, ...]
    output_size: tuple[int, ...]
    kernel: tuple[int, ...]  # Of a global window: the input's size. Of adaptive ones: zeros.
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    pad_begin: tuple[int, ...]  # With SAME padding worked out.
    pad_end: tuple[int, ...]
    padding: Literal["valid", "same_upper", "same_lower", "explicit"]  # As the caller asked.
    ceil_mode: bool  # The last window may overhang `pad_end`.
    include_pad: bool
    divisor: int | None
    zero_point: int
    p: float
    # Each is None where the call has none.
    input: Tensor = None
    output: Tensor = None
    indices: Tensor = None
    grad_output: Tensor = None
    grad_input: Tensor = None
    # An integer average is
    #     round((sum - zero_point * input cells) * rescale / divisor) + output_zero_point
    # Unless the port opts in to "rescale", these are 1 and `zero_point`.
    rescale: float = 1.0
    output_zero_point: int = 0


@dataclass
class Collective:
    """One rank's part in a collective. Its tensors are flat and dense, and None where the rank has
    none. In Group.check they are always None."""

    op: str  # The name of the method that is called.
    dtype: str
    reduction: Reduction
    root: int
    in_place: bool  # The tensors coincide, or the smaller is this rank's block of the larger.
    input_counts: tuple[int, ...] | None  # The elements for each rank, where the input is split.
    output_counts: tuple[int, ...] | None  # Those from each rank, where the output is joined.
    prescale: float
    postscale: float
    destination: int | None  # Of sendrecv, where either half may be absent.
    source: int | None
    send_tag: int
    recv_tag: int
    input: Tensor = None
    output: Tensor = None


class Group:
    """The ranks of one communicator. Define any of these methods, each taking a Collective:

    broadcast, reduce, allreduce, scan, exscan, gather, allgather, scatter, reduce_scatter,
    alltoall, sendrecv, barrier

    They may block. Collectives are called in order, one at a time, and sendrecvs beside them.
    """

    scales: ClassVar[bool] = False  # It applies `prescale` and `postscale`.

    def check(self, r: Collective) -> None:
        """Raises Unsupported. Once a collective has begun, it is too late for that."""

    def close(self) -> None:
        """Frees the group, without waiting for other ranks."""


class Port:
    """A device. Define any of these methods:

    pool(r: Pool)           gives r.output, and r.indices too unless that is None
    pool_backward(r: Pool)  gives r.grad_input
    unpool(r: Pool)         gives r.output
    copy(output, input), fill(output, value), divide(output, divisor), scale(output, factor)
    group(rank: int, ranks: int, allgather: Allgather) -> Group

    A method either writes its result in place and returns None, or returns it as an array. With
    indices it returns the pair. Methods may be called from several threads at once.
    """

    name: ClassVar[str] = ""  # By default the file's.
    description: str = ""  # For reports: the device's model, a library's version.
    profile: ClassVar[str] = ""  # A built-in profile, or a path relative to the port's file.
    tensors: ClassVar[Literal["numpy", "dlpack"]] = "numpy"
    # Any other tensor is replaced by a copy that is dense in the request's layout.
    strides: ClassVar[Literal["any", "nonnegative", "dense"]] = "any"
    # A request that needs any other addition is unsupported, and never reaches the port.
    opts_in: ClassVar[Collection[Addition]] = ()

    def __init__(self, options: dict[str, str], index: int) -> None:
        """`options` are those of --port-option. `index` is --device, or else the rank's number
        on its host; take it modulo the number of devices."""
        if options:
            raise ValueError(f"this port takes no option {next(iter(options))}")

    def close(self) -> None:
        """Called after the last case."""
