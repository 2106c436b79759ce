"""The notation of the instruction tables.

A form is written much as the manual writes it: `{.sat}` is optional, `(lo|hi)` is a choice, and
`<t:INT>` is one of the words of a class, which the row then knows as `t`. A form must match the
whole opcode, so a modifier that no row has is an error.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from string import Template

from .parse import PtxError, width
from .scope import Scope, c_type

CLASSES = {
    "BITS": "b16|b32|b64",
    "INT": "[su]16|[su]32|[su]64",
    "LONG": "[su]32|[su]64",
    "WORD": "[su]32",
    "ANY_INT": "[su]8|INT",
    "FLOAT": "f32|f64",
    "HALF": "f16|bf16",
    "HALVES": "f16x2|bf16x2",
    "REAL": "FLOAT|HALF|HALVES",
    "NUMBER": "BITS|INT|FLOAT",
    "STORED": "b8|[su]8|NUMBER",
    "DIRECTED": "rz|rm|rp",
    "ROUNDING": "rn|DIRECTED",
}

# What an instruction adds to besides the total. These are the enumerators of ptx.h.
OTHER, PARAMETER, MOVE, LONG, SHARED, LOCAL = range(6)

# The parts of an opcode that its form names. A modifier that is absent is empty.
Fields = dict[str, str]
Emitter = Callable[[Scope, Fields, list[str]], str]


@dataclass
class Row:
    pattern: re.Pattern[str]
    operands: range  # How many it may have.
    emit: Emitter
    kind: int
    branches: bool


ROWS: list[Row] = []


def pattern_of(form: str) -> re.Pattern[str]:
    text = re.sub(r"\{\.(\w+)\}", r"{.<\1:\1>}", form)
    text = text.replace(".", r"\.").replace("{", "(").replace("}", ")?")
    text = re.sub(r"<(\w+):([^>]*)>", r"(?P<\1>\2)", text)
    classes = re.compile(rf"\b(?:{'|'.join(CLASSES)})\b")
    while classes.search(text):
        text = classes.sub(lambda name: f"(?:{CLASSES[name[0]]})", text)
    return re.compile(text)


def form(
    text: str, least: int, most: int = 0, *, kind: int = OTHER, branches: bool = False
) -> Callable[[Emitter], Emitter]:
    """Adds a row whose C a function writes. It has from `least` to `most` operands."""

    def add(emit: Emitter) -> Emitter:
        ROWS.append(Row(pattern_of(text), range(least, max(least, most) + 1), emit, kind, branches))
        return emit

    return add


@cache
def find(opcode: str) -> tuple[Row, Fields]:
    """The first row that matches."""
    for candidate in ROWS:
        if match := candidate.pattern.fullmatch(opcode):
            fields = match.groupdict("")
            if fields.get("t", "pred") != "pred":
                bits = width(fields["t"])
                fields |= {"w": str(bits), "u": f"u{bits}", "wide": f"{fields['t'][0]}{2 * bits}"}
            return candidate, fields
    raise PtxError(f"unknown instruction or modifier: {opcode}")


def is_half(type_: str) -> bool:
    return "f16" in type_


def lane_of(value: str, type_: str, lane: int) -> str:
    """Floats of 16 bits are worked on as doubles."""
    return f"from_{type_.removesuffix('x2')}({value} >> {16 * lane})" if is_half(type_) else value


def is_float(type_: str) -> bool:
    return "f" in type_


def flushed(value: str, type_: str, fields: Fields) -> str:
    applies = fields.get("ftz") and is_float(type_)
    return f"flush({value}, {type_.removesuffix('x2').upper()})" if applies else value


def finished(value: str, type_: str, fields: Fields) -> str:
    """A float result, after .sat, .relu, its rounding and .ftz."""
    one = type_.removesuffix("x2")
    for clamp in ("sat", "relu"):
        value = f"{clamp}({value})" if fields.get(clamp) else value
    if is_half(one):
        value = f"round_to({value}, {one.upper()}, {fields.get('rounding', 'rn')})"
    return f"to_{one}({flushed(value, one, fields)})"


def computation(meaning: str, result: str, types: list[str], fields: Fields) -> str:
    """The body of a function of x0, x1 and so on."""
    lanes = 2 if any(type_.endswith("x2") for type_ in types) else 1
    parts = []
    for lane in range(lanes):
        inputs = [flushed(lane_of(f"x{i}", t, lane), t, fields) for i, t in enumerate(types)]
        value = Template(meaning).substitute(fields, **dict(zip("abcd", inputs, strict=False)))
        parts.append(finished(value, result, fields) if is_float(result) else value)
    return (
        f"return (u16)({parts[0]}) | (u32)({parts[1]}) << 16;"
        if lanes == 2
        else f"return {parts[0]};"
    )


def compute(
    scope: Scope, meaning: str, result: str, types: list[str], fields: Fields, operands: list[str]
) -> str:
    """A C expression for `meaning`, in which $a, $b, $c and $d are the operands."""
    inputs = [scope.read(operand, type_) for operand, type_ in zip(operands, types, strict=True)]
    if not (is_float(result) or any(map(is_half, types)) or fields.get("ftz") or "_" in meaning):
        return Template(meaning).substitute(fields, **dict(zip("abcd", inputs, strict=False)))
    parameters = [f"{c_type(type_)} x{i}" for i, type_ in enumerate(types)]
    body = computation(meaning, result, types, fields)
    return f"{scope.unit.helper(c_type(result), parameters, body)}({', '.join(inputs)})"


def row(text: str, signature: str, meaning: str, kind: int = OTHER) -> None:
    """Adds an instruction with one result, whose value is the C expression `meaning`.

    The signature has the types of the result and the operands: each a type, or a field of the form.
    Besides those, `u` is the unsigned type as wide as `t`, `wide` is twice as wide, and `w` is the
    width. The lanes of pairs, .ftz, .sat and .relu on floats, and canonical NaNs are seen to here.
    """
    names = signature.replace("=", "").split()

    @form(text, len(names), kind=kind)
    def emit(scope: Scope, fields: Fields, operands: list[str]) -> str:
        result, *types = (fields.get(name, name) for name in names)
        value = compute(scope, meaning, result, types, fields, operands[1:])
        return scope.write(operands[0], result, value)
