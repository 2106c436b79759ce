"""A port in Python as a user wrote it for release 1.1. Never edit it.

It has only averages of i16 over fixed windows, and fills of f64.
"""

import itertools
import math

import numpy as np
from tensor_conform import Pool, Port, Tensor, Unsupported


class Frozen(Port):
    name = "frozen"
    description = "written for 1.1"
    tensors = "numpy"
    strides = "dense"
    opts_in = ("int16_pooling", "rescale")

    def pool(self, r: Pool) -> Tensor:
        if (r.mode, r.dtype, r.window) != ("avg", "int16", "fixed") or r.include_pad:
            raise Unsupported("only averages of i16 over fixed windows, without their padding")
        for place in itertools.product(*map(range, r.output_size)):
            axes = zip(place, r.kernel, r.stride, r.dilation, r.pad_begin, strict=True)
            cells = r.input[(..., *itertools.starmap(window, axes))].astype(int) - r.zero_point
            total = cells.sum(axis=tuple(range(2, cells.ndim))) * r.rescale
            mean = np.rint(total / (r.divisor or math.prod(cells.shape[2:])))
            r.output[(..., *place)] = np.clip(mean + r.output_zero_point, -32768, 32767)

    def fill(self, output: Tensor, value: float) -> Tensor:
        if output.dtype != np.float64:
            raise Unsupported("only fills of f64")
        return np.full(output.shape, value, output.dtype)


def window(index: int, kernel: int, stride: int, dilation: int, pad: int) -> slice:
    start = index * stride - pad
    return slice(start % dilation if start < 0 else start, start + kernel * dilation, dilation)
