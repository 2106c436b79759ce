"""Turns names and operands into C.

A register is a C variable of its declared type. PTX lets an instruction use it as any type of that
width, and some use only its low bits, so each read and write names the type that it wants.
"""

import itertools
import re
import struct
from dataclasses import dataclass, field
from functools import cache
from math import isfinite

from .parse import NAME, Label, PtxError, Registers, width

SPECIAL = {
    f"%{name}.{axis}": f"{variable}.{axis}"
    for name, variable in [
        ("tid", "threadIdx"),
        ("ntid", "blockDim"),
        ("ctaid", "blockIdx"),
        ("nctaid", "gridDim"),
    ]
    for axis in "xyz"
} | {
    "%laneid": "ptx_lane()",
    "%lanemask_eq": "(1u << ptx_lane())",
    "%lanemask_lt": "~(~0u << ptx_lane())",
    "%lanemask_le": "~(~1u << ptx_lane())",
    "%lanemask_ge": "(~0u << ptx_lane())",
    "%lanemask_gt": "(~1u << ptx_lane())",
    "WARP_SZ": "32u",
}
INTEGER = re.compile(r"(-?(?:0[xX][\da-fA-F]+|0|[1-9]\d*))U?")
FLOAT = re.compile(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})")
ADDRESS = re.compile(rf"\[({NAME})(?:\+(-?\w+))?\]")

# A C expression and its C type.
Value = tuple[str, str]


@cache
def c_type(type_: str) -> str:
    """Untyped bits, and floats of 16 bits, are held as unsigned integers."""
    plain = type_ in ("pred", "f32", "f64") or re.fullmatch(r"[su]\d+", type_)
    return type_ if plain else f"u{width(type_)}"


def convert(value: Value, to: str) -> str:
    """Keeps the bits. They are cut, or extended as the value's own type says."""
    text, type_ = value
    if type_ == to:
        return text
    if "pred" in (type_, to):
        raise PtxError("a predicate and a number are mixed")
    if type_[0] == "f":
        text = f"BITS_OF_{type_.upper()}({text})"
    return f"{to.upper()}_OF_BITS({text})" if to[0] == "f" else f"({to}){text}"


def integer(text: str) -> int:
    if match := INTEGER.fullmatch(text):
        return int(match[1], 0)
    raise PtxError(f"expected an integer, not {text}")


def constant(text: str, to: str) -> str:
    if match := FLOAT.fullmatch(text):
        if width(to) != (32 if match[1] else 64):
            raise PtxError(f"{text} does not have the width of {to}")
        value: float = struct.unpack(">f" if match[1] else ">d", bytes.fromhex(text[2:]))[0]
        if to[0] == "f" and isfinite(value):
            return f"({to}){value.hex()}"
        return convert((f"0x{match[1] or match[2]}u", "u64"), to)
    if to[0] == "f":
        raise PtxError(f"expected the bits of a float, not {text}")
    return f"({to}){integer(text) % 2**64}u"


def elements(operand: str) -> list[str]:
    """Of a vector or a list of arguments. Anything else is its own only element."""
    return [element for element in operand.strip("{}()").split(",") if element]


@dataclass
class Unit:
    """What the functions of a module share."""

    functions: dict[str, tuple[str, int]] = field(default_factory=dict)  # C name, and parameters.
    helpers: dict[str, str] = field(default_factory=dict)  # The name of each definition.
    numbers: "itertools.count[int]" = field(default_factory=itertools.count)
    accesses: "itertools.count[int]" = field(default_factory=itertools.count)

    def helper(self, result: str, parameters: list[str], body: str) -> str:
        """A function that the compiler optimises, once, for all the kernels that call it."""
        definition = f"{result} @({', '.join(parameters)}) {{ {body} }}"
        return self.helpers.setdefault(definition, f"h{len(self.helpers)}")


class Scope:
    def __init__(self, unit: Unit, outer: "Scope | None" = None) -> None:
        self.unit = unit
        self.outer = outer
        self.registers: dict[str, Registers] = {}
        self.addresses: dict[str, str] = {}  # Of variables.
        self.labels: dict[str, tuple[str, Label]] = {}
        self.used: dict[str, Value] = {}  # The registers that need a C variable.
        self.in_kernel: bool = bool(outer and outer.in_kernel)

    def declared(self, name: str) -> Registers | None:
        if (single := self.registers.get(name)) and single.count is None:
            return single
        stem = name.rstrip("0123456789")
        family = self.registers.get(f"{stem}<>")
        return (
            family
            if family and stem != name and int(name[len(stem) :]) < (family.count or 0)
            else None
        )

    def register(self, name: str) -> Value | None:
        if name not in self.used:
            if not (registers := self.declared(name)):
                return self.outer.register(name) if self.outer else None
            self.used[name] = (f"r{next(self.unit.numbers)}", c_type(registers.type))
        return self.used[name]

    def variable(self, name: str) -> str:
        if name in self.addresses:
            return self.addresses[name]
        if not self.outer:
            raise PtxError(f"unknown name {name}")
        return self.outer.variable(name)

    def label(self, name: str) -> tuple[str, Label]:
        if name in self.labels:
            return self.labels[name]
        if not self.outer:
            raise PtxError(f"unknown label {name}")
        return self.outer.label(name)

    def read(self, operand: str, type_: str) -> str:
        to = c_type(type_)
        if value := self.register(operand):
            return convert(value, to)
        if operand[0] == "!" and to == "pred":
            return "!" + self.read(operand[1:], to)
        if operand[0] in "-0123456789":
            return constant(operand, to)
        if operand in SPECIAL:
            return convert((SPECIAL[operand], "u32"), to)
        name, _, offset = operand.partition("+")
        return f"({to})({self.variable(name)} + {integer(offset or '0')})"

    def write(self, operand: str, type_: str, expression: str) -> str:
        if operand == "_":
            return f"{expression};"
        register = self.register(operand)
        if not register:
            raise PtxError(f"{operand} is not a register")
        own = c_type(type_)
        return f"{register[0]} = {convert((f'({own})({expression})', own), register[1])};"

    def address(self, operand: str, type_: str = "u64") -> str:
        match = ADDRESS.fullmatch(operand)
        if not match:
            raise PtxError(f"expected an address, not {operand}")
        base = self.read(match[1], type_)
        return f"{base} + {integer(match[2])}" if match[2] else base
