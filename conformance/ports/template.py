"""A port to start from: float32 max and average pooling, with NumPy.

    tensor-conform run --port mine.py --tier smoke

docs/porting.md goes on from here to other operations, DLPack and collectives.
"""

import numpy as np
from tensor_conform import Pool, Port, Unsupported


class Template(Port):
    description = f"NumPy {np.__version__}"
    # Add "float8", "int16_pooling" or "rescale" once your methods handle or refuse that.
    opts_in = ()

    def pool(self, r: Pool) -> None:
        # What you refuse is reported as unsupported. Any other exception fails the case.
        if r.dtype != "float32" or r.mode not in ("max", "avg") or r.indices is not None:
            raise Unsupported("only float32 max and average, without indices")
        if r.window == "adaptive" or r.include_pad:
            raise Unsupported("no adaptive windows, and padding is never counted")

        # Arrays are indexed [batch, channel, *spatial], whatever their layout.
        spatial = tuple(range(2, r.input.ndim))
        for place in np.ndindex(r.output_size):
            cells = r.input[(..., *(span(r, axis, i) for axis, i in enumerate(place)))]
            if r.mode == "max":
                result = cells.max(spatial)
            else:
                result = cells.sum(spatial, dtype="float64") / (r.divisor or cells[0, 0].size)
            # Write the output in place, as here, or return it as an array.
            r.output[(..., *place)] = result


def span(r: Pool, axis: int, index: int) -> slice:
    """The input cells of one window along one axis, with the padding clipped off."""
    step = r.dilation[axis]
    start = index * r.stride[axis] - r.pad_begin[axis]
    return slice(start % step if start < 0 else start, start + r.kernel[axis] * step, step)
