"""What defines a pooling problem, before it has data."""

from dataclasses import dataclass

from .dtypes import FLOATS, I8, I32, U8, DType
from .geometry import Geometry

FORWARD_MODES = ("max", "avg", "sum", "lp", "unpool")
MODES = (*FORWARD_MODES, "max_backward", "avg_backward", "sum_backward", "lp_backward")
POOL_INTS = (I8, U8, I32)


def legal_types(mode: str) -> tuple[DType, ...]:
    return FLOATS if mode == "lp" or mode not in FORWARD_MODES else (*FLOATS, *POOL_INTS)


@dataclass(frozen=True)
class Problem:
    """For unpool, the geometry is that of the max pooling that it undoes."""

    mode: str
    dtype: DType
    geometry: Geometry
    data: str = "random"
    include_pad: bool = False
    divisor: int = 0
    zero_point: int = 0
    rescale: float = 1
    output_zero_point: int | None = None
    p: float = 2
    tier: str = "standard"
    label: str = ""
    planes: int = 7
    batch: int = 0
    channels: int = 0
    # If given, plane 0 of the input repeats these, and the other planes draw from them.
    values: tuple[float, ...] = ()
    cyclic: bool = False  # Instead, they repeat through all planes.

    def settings(self) -> dict[str, object]:
        """The problem's keys other than tensors, with defaults left out."""
        window = self.geometry.settings()
        input_size, result_size = self.geometry.size, self.geometry.result_size()
        if self.mode == "unpool":
            input_size, result_size = result_size, input_size
            window = {"output_size": result_size}
        optional = {
            "include_pad": self.include_pad,
            "divisor": self.divisor,
            "zero_point": self.zero_point,
            "p": self.p if self.p != 2 else 0,
            "tier": self.tier if self.tier != "standard" else "",
            "label": self.label,
            "batch": self.batch,
            "channels": self.channels,
        }
        return {
            "mode": self.mode,
            "dtype": self.dtype.name,
            **window,
            **{key: value for key, value in optional.items() if value},
            **({} if self.rescale == 1 else {"rescale": self.rescale}),
            **({} if (zero := self.output_zero_point) is None else {"output_zero_point": zero}),
            "data": self.data,
            "input_size": input_size,
            "result_size": result_size,
            "planes": self.planes,
        }
