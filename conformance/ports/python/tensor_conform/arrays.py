"""The suite's buffers as a port's tensors, and a port's results back into those buffers."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Addition, Port, Tensor, Unsupported, abi

# Without ml_dtypes, NumPy can hold these types only as their bits.
STORAGE = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}
DLPACK_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
# Where a DLPack capsule of each kind has its type's code.
CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class WrongShape(Exception):  # noqa: N818
    """The runner knows this failure by the words of its message."""

    def __init__(self, actual: Sequence[int], expected: Sequence[int]) -> None:
        given, wanted = ("x".join(map(str, shape)) or "scalar" for shape in (actual, expected))
        super().__init__(f"the result has the wrong shape: {given}, and should have {wanted}")


class DLPackTensor:
    """Host memory for any library's from_dlpack(). `array` is the same memory for NumPy."""

    def __init__(self, array: NDArray[Any], dtype: str) -> None:
        self.array, self.dtype, self.shape = array, dtype, array.shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options: object) -> object:
        capsule = self.array.__dlpack__(**options)  # type: ignore[arg-type]
        if self.dtype in DLPACK_CODES:
            name = capsule_name(capsule)
            code = capsule_pointer(capsule, name) + CODE_OFFSETS[name]
            ctypes.c_uint8.from_address(code).value = DLPACK_CODES[self.dtype]
        return capsule


def view(
    buffer: abi.Struct, dtype: str, shape: Sequence[int], strides: Sequence[int]
) -> DLPackTensor:
    """The elements in a tensor_port_buffer. Strides are in elements."""
    kind = np.dtype(STORAGE.get(dtype, dtype))
    if 0 in shape:
        return DLPackTensor(np.empty(shape, kind), dtype)
    steps = [stride * kind.itemsize for stride in strides]
    reaches = [step * (extent - 1) for step, extent in zip(steps, shape, strict=True)]
    below = -sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + kind.itemsize
    memory = ctypes.pythonapi.PyMemoryView_FromMemory(
        buffer.memory + buffer.offset - below, size, WRITABLE
    )
    return DLPackTensor(np.ndarray(shape, kind, memory, below, steps), dtype)


WRITABLE = 0x200
ctypes.pythonapi.PyMemoryView_FromMemory.argtypes = ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int
ctypes.pythonapi.PyMemoryView_FromMemory.restype = ctypes.py_object


def typed(tensor: DLPackTensor) -> NDArray[Any]:
    """As a NumPy array of its own type."""
    if tensor.dtype not in STORAGE:
        return tensor.array
    try:
        import ml_dtypes
    except ImportError:
        raise Unsupported(f"NumPy has no {tensor.dtype} without the package ml_dtypes") from None
    array: NDArray[Any] = tensor.array.view(getattr(ml_dtypes, tensor.dtype))
    return array


def values_of(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Elements that are stored as bits become float32. This needs no ml_dtypes."""
    if dtype not in STORAGE:
        return array
    if dtype == "bfloat16":
        return np.asarray(array.astype("uint32") << 16).view("float32")
    bits = array.astype("uint16")
    if dtype == "float8_e5m2":
        return np.asarray(bits << 8).view("float16").astype("float32")
    # As a float16 with one exponent bit unused, whose bias is 8 more.
    halves = ((bits & 0x80) << 8 | (bits & 0x7F) << 7).view("float16")
    return np.where(bits & 0x7F == 0x7F, np.float32("nan"), halves.astype("float32") * 256)


def require_opt_in(port: Port, addition: Addition) -> None:
    if addition not in port.opts_in:
        raise Unsupported(f'its opts_in does not have "{addition}"')


class Operands:
    """The tensors of one call, in the form that the port has asked for."""

    def __init__(self, port: Port, *, channels_last: bool = False) -> None:
        self.port, self.channels_last = port, channels_last
        self.outputs: list[tuple[DLPackTensor, DLPackTensor]] = []  # The suite's, and the port's.

    def in_layout(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.transpose(0, *range(2, array.ndim), 1) if self.channels_last else array

    def suits(self, tensor: DLPackTensor) -> bool:
        if self.port.strides == "dense":
            return self.in_layout(tensor.array).flags.c_contiguous
        return self.port.strides == "any" or min(tensor.array.strides) >= 0

    def give(self, tensor: DLPackTensor, *, written: bool = False) -> Tensor:
        if tensor.dtype in abi.FLOAT8:
            require_opt_in(self.port, "float8")
        given = tensor
        if not self.suits(tensor):
            dense = self.in_layout(tensor.array).copy()
            given = DLPackTensor(
                np.moveaxis(dense, -1, 1) if self.channels_last else dense, tensor.dtype
            )
        if written:
            self.outputs.append((tensor, given))
        return given if self.port.tensors == "dlpack" else typed(given)

    def take(self, returned: Tensor) -> None:
        """Brings the results to the suite's buffers, whether they were returned or written."""
        results = returned if isinstance(returned, tuple) else (returned,)
        if returned is None:
            results = (None,) * len(self.outputs)
        if self.outputs and len(results) != len(self.outputs):
            raise TypeError(f"the call has {len(self.outputs)} results, and gave {len(results)}")
        for (own, given), result in zip(self.outputs, results, strict=False):
            if result is not None:
                store(own, result)
            elif given is not own:
                own.array[...] = given.array


def store(output: DLPackTensor, result: Tensor) -> None:
    """Converting the result would hide the port's own rounding, so its type must be right."""
    if isinstance(result, DLPackTensor):
        array, dtype = result.array, result.dtype
    else:
        is_foreign = hasattr(result, "__dlpack__") and not hasattr(result, "__array__")
        array = np.from_dlpack(result) if is_foreign else np.asarray(result)
        dtype = array.dtype.name
    if array.shape != output.shape:
        raise WrongShape(array.shape, output.shape)
    if dtype != output.dtype:
        raise TypeError(f"the result is of type {dtype}, and should be {output.dtype}")
    output.array[...] = array.view(output.array.dtype)
