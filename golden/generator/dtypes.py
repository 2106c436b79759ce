"""The data types: their ranges, rounding and bytes.

An element is a Python int or float. A float holds every value of the float types exactly.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property


class NanBits(float):
    """A NaN that is stored with a chosen sign and payload."""

    bits: int

    def __new__(cls, bits: int) -> "NanBits":
        value = super().__new__(cls, math.nan)
        value.bits = bits
        return value


@dataclass(frozen=True)
class Int:
    """An integer type, or bool, whose elements are bytes."""

    name: str
    bits: int
    signed: bool

    @cached_property
    def min(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @cached_property
    def max(self) -> int:
        return self.min + (1 << self.bits) - 1

    def wrap(self, value: int) -> int:
        return (value - self.min) % (1 << self.bits) + self.min

    def saturate(self, value: float) -> int:
        """Clamp to the range, then truncate."""
        return int(min(max(value, self.min), self.max))

    def encode(self, values: Sequence[float]) -> bytes:
        assert all(isinstance(value, int) for value in values), f"a float among {self.name} data"
        size = self.bits // 8
        return b"".join(int(x).to_bytes(size, "little", signed=self.signed) for x in values)


@dataclass(frozen=True)
class Float:
    """An IEEE binary type, or an OCP 8-bit one. The precision counts the hidden bit.

    A type without infinity has numbers in its top binade too, and NaN in their last place.
    """

    name: str
    bits: int
    precision: int
    has_infinity: bool = True

    @cached_property
    def max_exponent(self) -> int:
        return (1 << (self.bits - self.precision - 1)) - 1

    @cached_property
    def max(self) -> float:
        if not self.has_infinity:
            return math.ldexp((1 << self.precision) - 2, self.max_exponent + 2 - self.precision)
        return math.ldexp((1 << self.precision) - 1, self.max_exponent + 1 - self.precision)

    @cached_property
    def min_normal(self) -> float:
        return math.ldexp(1, 1 - self.max_exponent)

    @cached_property
    def tiny(self) -> float:
        """The smallest subnormal."""
        return math.ldexp(self.min_normal, 1 - self.precision)

    @property
    def overflow(self) -> float:
        return math.inf if self.has_infinity else math.nan

    @property
    def accumulator(self) -> "Float":
        return F64 if self.bits == 64 else F32

    def ulp(self, value: float) -> float:
        """The gap between a finite value's magnitude and the next one up."""
        exponent = math.frexp(max(abs(value), self.min_normal))[1]
        return math.ldexp(1, exponent - self.precision)

    def round(self, value: float) -> float:
        """Round once, to nearest even. The value may be an int of up to 64 bits."""
        if not math.isfinite(value):
            return math.nan if math.isnan(value) else value * self.overflow
        ulp = self.ulp(value)
        steps = Fraction(value) / Fraction(ulp) if isinstance(value, int) else value / ulp
        magnitude = abs(round(steps)) * ulp
        return math.copysign(magnitude if magnitude <= self.max else self.overflow, value)

    def held(self, value: float) -> float:
        """An input near the value. An 8-bit type takes the data that was drawn for wider ones."""
        if self.bits > 8 or math.isnan(value) or (math.isinf(value) and self.has_infinity):
            return value
        return self.round(math.copysign(min(abs(value), self.max), value))

    @cached_property
    def magnitudes(self) -> list[float]:
        """Every finite value from 0 up, so that its place is its bits. For narrow types only."""
        values = [0.0]
        while values[-1] < self.max:
            values.append(values[-1] + self.ulp(values[-1]))
        return values

    def every_value(self) -> list[float]:
        """One for each pattern of bits, in their order."""
        half = 1 << (self.bits - 1)
        numbers = [*self.magnitudes, *[math.inf] * self.has_infinity]
        return [
            sign * numbers[bits] if bits < len(numbers) else NanBits(first + bits)
            for first, sign in ((0, 1), (half, -1))
            for bits in range(half)
        ]

    def neighbours(self, value: float) -> list[float]:
        """The nearest value of this type, with one either side of it."""
        nearest = self.round(value)
        if math.isinf(nearest):
            return [math.copysign(self.max, value)]
        magnitude = abs(nearest)
        below = magnitude - self.ulp(math.nextafter(magnitude, 0))
        above = self.round(magnitude + self.ulp(magnitude))
        return [math.copysign(x, value) for x in (below, magnitude, above)]

    @cached_property
    def _infinity_bits(self) -> int:
        """Or those of NaN, if there is no infinity."""
        if not self.has_infinity:
            return len(self.magnitudes)
        return (2 * self.max_exponent + 1) << (self.precision - 1)

    def odd_nans(self) -> list[float]:
        """NaNs that careless narrowing turns into an infinity or a zero."""
        all_ones = (1 << self.bits) - 1
        return [NanBits(self._infinity_bits | 1), NanBits(all_ones >> 1), NanBits(all_ones)]

    def _pattern(self, value: float) -> int:
        if isinstance(value, NanBits):
            return value.bits
        if math.isnan(value):
            return self._infinity_bits | 1 << (self.precision - 2)
        assert self.round(value) == value, f"{value} is not an {self.name}"
        if self.bits == 8:
            size = self._infinity_bits if math.isinf(value) else self.magnitudes.index(abs(value))
            return size | (0x80 if math.copysign(1, value) < 0 else 0)
        code = {"f16": "<e", "f64": "<d"}.get(self.name, "<f")
        pattern = int.from_bytes(struct.pack(code, value), "little")
        return pattern >> 16 if self.name == "bf16" else pattern

    def encode(self, values: Sequence[float]) -> bytes:
        return b"".join(self._pattern(x).to_bytes(self.bits // 8, "little") for x in values)


DType = Int | Float

F16 = Float("f16", 16, 11)
BF16 = Float("bf16", 16, 8)
F32 = Float("f32", 32, 24)
F64 = Float("f64", 64, 53)
F8E4M3 = Float("f8e4m3", 8, 4, has_infinity=False)
F8E5M2 = Float("f8e5m2", 8, 3)
I8 = Int("i8", 8, signed=True)
U8 = Int("u8", 8, signed=False)
I16 = Int("i16", 16, signed=True)
U16 = Int("u16", 16, signed=False)
I32 = Int("i32", 32, signed=True)
U32 = Int("u32", 32, signed=False)
I64 = Int("i64", 64, signed=True)
U64 = Int("u64", 64, signed=False)
BOOL = Int("bool", 8, signed=False)

# The types of edition 1.0, whose files never change.
FLOATS = (F16, BF16, F32, F64)
INTS = (I8, U8, I16, U16, I32, U32, I64, U64)
NUMBERS: tuple[DType, ...] = (*FLOATS, *INTS)
ALL: tuple[DType, ...] = (*NUMBERS, BOOL)

F8_TYPES = (F8E4M3, F8E5M2)

DATA_KINDS = ("exact", "random", "special")
