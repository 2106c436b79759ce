"""Reads a PTX module. A directive that is not listed here is an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

NAME = r"[%$\w]+"


class PtxError(Exception):
    line = 0


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except PtxError as error:
        error.line = error.line or line
        raise


def width(type_: str) -> int:
    """In bits, of all lanes together."""
    if type_ == "pred":
        return 1
    match = re.fullmatch(r"(?:[bsuf]|bf)(8|16|32|64)(x2)?", type_)
    if not match:
        raise PtxError(f"unknown type .{type_}")
    return int(match[1]) * (2 if match[2] else 1)


@dataclass
class Instruction:
    line: int
    guard: str  # Such as "!%p1", or empty.
    opcode: str
    operands: list[str]


@dataclass
class Label:
    name: str
    targets: list[str] | None = None  # If it names a list for brx.idx, and not a place.


@dataclass
class Registers:
    name: str
    type: str
    count: int | None  # %r<3> declares %r0, %r1 and %r2.


@dataclass
class Variable:
    name: str
    space: str
    type: str
    count: int  # 0 for dynamic shared memory.
    alignment: int
    values: list[str]

    @property
    def size(self) -> int:
        return self.count * width(self.type) // 8


@dataclass
class Block:
    """What a pair of braces holds. Its names hide those outside it."""

    items: list["Instruction | Label | Registers | Variable | Block"] = field(default_factory=list)


@dataclass
class Function:
    line: int
    name: str
    is_kernel: bool
    parameters: list[Variable]  # A function's results come first.
    most_threads: int
    body: Block


@dataclass
class Module:
    variables: list[Variable] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


# Comments, and the debugging information of -lineinfo.
COMMENT = re.compile(
    r"//.*|/\*(?s:.*?)\*/|^[ \t]*\.(?:loc|file)\s.*|\.section\s+\.debug_[^}]*\}", re.MULTILINE
)
HEADER = re.compile(r"\.version \d+\.\d+|\.target sm_\d+[af]?(?!\S)|\.address_size 64")
FUNCTION = re.compile(
    rf"(?:\.(?:visible|weak|extern)\s+)?\.(entry|func)\s*(?:\(([^)]*)\))?\s*({NAME})"
    r"\s*(?:\(([^)]*)\))?([^{;]*)([{;])"
)
TUNING = re.compile(r"\.(?:minnctapersm|maxnreg) \d+|\.maxntid (\d+(?:, \d+)*)|\.noreturn")
VARIABLE = re.compile(
    r"(?:\.(?:visible|weak)\s+|(?P<extern>\.extern)\s+)?\.(?P<space>param|shared|local|global|const)"
    r"\s+(?:\.align (?P<alignment>\d+)\s+)?\.(?P<type>\w+)\s+(?:\.ptr[.\w ]*? \.align \d+\s+)?"
    rf"(?P<name>{NAME})(?:\[(?P<count>\d*)\])?(?:\s*=\s*\{{?(?P<values>[^{{}}]*)\}}?)?"
)
ITEM = re.compile(
    rf"(?P<brace>[{{}}])|(?P<label>{NAME}):(?:\s*\.branchtargets(?P<targets>[^;]*);)?"
    rf"|(?P<directive>\.[^;]*);|(?:@(?P<guard>!?{NAME})\s+)?(?P<opcode>\w[\w.:]*)(?P<rest>[^;]*);"
)
STATEMENT = re.compile(r"([^;]*);")
OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")
SPACE = re.compile(r"\s*")


def split(text: str) -> list[str]:
    return OPERAND.findall("".join(text.split()))


def unknown_directive(text: str) -> PtxError:
    return PtxError(f"unknown directive: {text.strip().splitlines()[0][:80]}")


def read_variable(text: str) -> Variable:
    match = VARIABLE.fullmatch(text.strip())
    if not match or (match["extern"] and match["space"] != "shared"):
        raise unknown_directive(text)
    values = split(match["values"] or "")
    count = 1 if match["count"] is None else int(match["count"] or len(values))
    alignment = int(match["alignment"] or width(match["type"]) // 8)
    return Variable(match["name"], match["space"], match["type"], count, alignment, values)


def read_directive(text: str) -> Iterator[Registers | Variable]:
    if match := re.fullmatch(r"\.reg\s*\.(\w+)\s+([^.]+)", text):
        width(match[1])
        for names in split(match[2]):
            name, _, count = names.rstrip(">").partition("<")
            yield Registers(name, match[1], int(count) if count else None)
    elif not text.startswith(".pragma "):  # The manual says that none changes the meaning.
        yield read_variable(text)


class Reader:
    def __init__(self, text: str) -> None:
        self.text = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
        self.line = 1
        self.start = self.end = 0  # Of what was last taken.

    def skip_space(self) -> bool:
        """Returns whether anything is left."""
        space = SPACE.match(self.text, self.end)
        assert space
        self.line += self.text.count("\n", self.start, space.end())
        self.start = self.end = space.end()
        return self.end < len(self.text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.skip_space()
        match = pattern.match(self.text, self.end)
        if match:
            self.end = match.end()
        return match

    def block(self) -> Block:
        block = Block()
        while match := self.take(ITEM):
            if match["opcode"]:
                guard, operands = match["guard"] or "", split(match["rest"])
                block.items.append(Instruction(self.line, guard, match["opcode"], operands))
            elif match["label"]:
                targets = split(match["targets"]) if match["targets"] else None
                block.items.append(Label(match["label"], targets))
            elif match["directive"]:
                block.items.extend(read_directive(match["directive"]))
            elif match["brace"] == "{":
                block.items.append(self.block())
            else:
                return block
        raise PtxError("expected a statement or a closing brace")

    def function(self, match: re.Match[str]) -> Function:
        kind, results, name, parameters, tuning, _ = match.groups("")
        if rest := TUNING.sub("", tuning).strip():
            raise unknown_directive(rest)
        extents = "".join(TUNING.findall(tuning)) or "1024"
        declared = [
            read_variable(text) for text in f"{results},{parameters}".split(",") if text.strip()
        ]
        most_threads = prod(map(int, extents.split(",")))
        return Function(self.line, name, kind == "entry", declared, most_threads, self.block())

    def module(self) -> Module:
        module = Module()
        while self.skip_space():
            if self.take(HEADER):
                continue
            if match := self.take(FUNCTION):
                if match[0].endswith("{"):
                    module.functions.append(self.function(match))
            elif match := self.take(STATEMENT):
                module.variables.append(read_variable(match[1]))
            else:
                raise unknown_directive(self.text[self.end :])
        return module


def parse(text: str) -> Module:
    reader = Reader(text)
    try:
        return reader.module()
    except PtxError as error:
        error.line = reader.line
        raise
