"""The structs and enumerations of tensor/port.h, at version 1.1."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_size_t, c_void_p
from ctypes import c_int32 as i32
from ctypes import c_int64 as i64
from typing import Any, Literal

from . import Reduction

# Objects of ctypes, whose members are known only at run time.
Struct = Any
Pointer = Any

OK, ERR_ARGUMENT, ERR_UNSUPPORTED, ERR_DEVICE = 0, 1, 3, 4
HOST_MEMORY, STRIDES = 0x1, 0x2
MESSAGE_SIZE = 512
MAX_DIMS, MAX_SPATIAL = 8, 3

FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPES: tuple[str, ...]
DTYPES = (*FLOATS, *(f"{u}int{bits}" for bits in (8, 16, 32, 64) for u in ("", "u")), "bool")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
DTYPES += FLOAT8
REDUCTIONS: tuple[Reduction, ...] = ("sum", "prod", "min", "max", "avg", "and", "or", "xor")
MODES: tuple[Literal["max", "avg", "sum", "lp"], ...] = ("max", "avg", "sum", "lp")
WINDOWS: tuple[Literal["fixed", "global", "adaptive"], ...] = ("fixed", "global", "adaptive")
PADDINGS: tuple[Literal["valid", "same_upper", "same_lower", "explicit"], ...]
PADDINGS = ("valid", "same_upper", "same_lower", "explicit")
PASSES = ("pool", "pool_backward", "unpool")
ELEMENTWISE = ("copy", "fill", "divide", "scale")
COLLECTIVES: tuple[str, ...]
COLLECTIVES = ("broadcast", "reduce", "allreduce", "scan", "exscan", "gather", "allgather")
COLLECTIVES += ("scatter", "reduce_scatter", "alltoall", "sendrecv", "barrier")


def struct(*members: tuple[Any, str]) -> Struct:
    """A struct type. Each member is a type, and the names that have it."""
    fields = [(name, kind) for kind, names in members for name in names.split()]
    return type("struct", (Structure,), {"_fields_": fields})


Call = struct((c_void_p, "device stream message"))
Option = struct((c_char_p, "key value"))
Info = struct(
    (c_size_t, "size"),
    (i32, "flags"),
    (c_size_t, "alignment"),
    (i32 * 4, "accumulators"),
    (i32, "dlpack_type"),
    (ctypes.c_char * 128, "description"),
)
Buffer = struct((c_void_p, "memory"), (i64, "offset"))
Array = struct((Buffer, "data"), (i32, "dtype ndim"), (i64 * MAX_DIMS, "shape strides"))
Elementwise = struct(
    (c_size_t, "size"),
    (i32, "op"),
    (Array, "output input"),
    (ctypes.c_ubyte * 8, "value"),
    (i64, "divisor"),
    (c_double, "factor"),
)
AXIS_MEMBERS = 7  # input, output, kernel, stride, dilation, pad_begin, pad_end
Pool = struct(
    (c_size_t, "size"),
    (i32, "pass_ mode dtype layout window spatial_rank"),
    (i64, "batch channels"),
    (i64 * (AXIS_MEMBERS * MAX_SPATIAL), "axes"),
    (i32, "padding ceil_mode include_pad zero_point"),
    (i64, "divisor"),
    (c_double, "p"),
    (i32, "has_indices"),
    (Array, "input output indices grad_output grad_input"),
    (ctypes.c_float, "rescale"),
    (i32, "output_zero_point"),
)
Group = struct(
    (c_size_t, "size"),
    (i32, "rank ranks"),
    (CFUNCTYPE(i32, c_void_p, c_void_p, c_void_p, c_size_t), "allgather"),
    (c_void_p, "context"),
)
Collective = struct(
    (c_size_t, "size"),
    (i32, "op dtype reduction root in_place"),
    (Buffer, "input output"),
    (i64, "input_count output_count"),
    (POINTER(i64), "input_counts output_counts"),
    (c_double, "prescale postscale"),
    (i32, "destination source send_tag recv_tag"),
)
Table = struct(
    (c_size_t, "size"),
    (i32, "major minor"),
    (c_char_p, "name"),
    (c_void_p, "device_count open close allocate release upload download copy wrap unwrap address"),
    (c_void_p, "pinned_allocate pinned_release stream_create stream_destroy synchronize"),
    (c_void_p, "event_record event_poll event_destroy elementwise_check elementwise"),
    (c_void_p, "pool_check pool reduce_check reduce group_create group_destroy"),
    (c_void_p, "collective_check collective_start collective_poll collective_abort"),
    (c_void_p, "side_stream_create wait_check scratch_allocate scratch_release find_bad_index"),
)

# The parameters of each entry after its first, which is the call.
PARAMETERS: dict[str, tuple[Any, ...]] = {
    "device_count": (POINTER(i32),),
    "open": (i32, POINTER(Option), i32, POINTER(Info), POINTER(c_void_p)),
    "close": (),
    "elementwise_check": (POINTER(Elementwise),),
    "elementwise": (c_void_p,),
    "pool_check": (POINTER(Pool),),
    "pool": (c_void_p,),
    "group_create": (POINTER(Group), POINTER(c_void_p)),
    "group_destroy": (c_void_p,),
    "collective_check": (c_void_p, POINTER(Collective)),
    "collective_start": (c_void_p, POINTER(Collective), POINTER(c_void_p)),
    "collective_poll": (c_void_p, c_void_p, POINTER(i32)),
}

# Those of ports/peer.h.
PeerCode = struct(
    (ctypes.c_char * 64, "implementation"), (ctypes.c_char * 16, "grade"), (i32, "writes_indices")
)
Peer = struct((c_void_p, "prepare run release prepare_copy report"), (c_char_p, "profile"))
PEER_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "prepare": (POINTER(Pool), POINTER(c_void_p)),
    "release": (c_void_p,),
    "prepare_copy": (POINTER(Elementwise), POINTER(c_void_p)),
    "report": (c_void_p, POINTER(PeerCode)),
}

# python_port, of the runner's rank/python.h.
Traceback = CFUNCTYPE(None, c_char_p, c_void_p, c_size_t)
PythonPort = struct(
    (Table, "table"), (c_char_p, "profile"), (Traceback, "traceback"), (POINTER(Peer), "peer")
)


def write_text(address: int, size: int, text: str) -> bytes:
    """Writes as much as fits in a C string of `size` bytes, and returns that."""
    encoded = text.encode(errors="replace")[: size - 1].decode(errors="ignore").encode()
    ctypes.memmove(address, encoded + b"\0", len(encoded) + 1)
    return encoded
