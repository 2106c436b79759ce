"""The instructions that work on registers, in the order of the PTX ISA manual's section 9.7.

The functions that they call are in integers.h and floats.h.
"""

import re

from .forms import LONG, MOVE, Fields, compute, form, is_float, row
from .parse import PtxError, width
from .scope import Scope, elements

# fmt: off
# ruff: noqa: E501

# ---- Integers ----

row("add.<t:INT>", "t = t t", "$a + $b")
row("sub.<t:INT>", "t = t t", "$a - $b")
row("add.sat.<t:s32>", "t = t t", "CLAMP_TO(s32, (s64)$a + $b)")
row("sub.sat.<t:s32>", "t = t t", "CLAMP_TO(s32, (s64)$a - $b)")
row("mul.lo.<t:INT>", "t = t t", "$a * $b")
row("mul.hi.<t:INT>", "t = t t", "($wide)$a * $b >> $w")
row("mul.wide.<t:[su]16|WORD>", "wide = t t", "($wide)$a * $b")
row("mad.lo.<t:INT>", "t = t t t", "$a * $b + $c")
row("mad.hi.<t:INT>", "t = t t t", "(($wide)$a * $b >> $w) + $c")
row("mad.wide.<t:[su]16|WORD>", "wide = t t wide", "($wide)$a * $b + $c")
row("mul24.lo.<t:WORD>", "t = t t", "($a << 8 >> 8) * ($b << 8 >> 8)")
row("mad24.lo.<t:WORD>", "t = t t t", "($a << 8 >> 8) * ($b << 8 >> 8) + $c")
row("sad.<t:INT>", "t = t t t", "$c + ($a < $b ? $b - $a : $a - $b)")
row("div.<t:INT>", "t = t t", "QUOTIENT_OF($a, $b)", LONG)
row("rem.<t:INT>", "t = t t", "REMAINDER_OF($a, $b)", LONG)
row("abs.<t:s16|s32|s64>", "t = t", "$a < 0 ? -$a : $a")
row("neg.<t:s16|s32|s64>", "t = t", "-$a")
row("min.<t:INT>", "t = t t", "$a < $b ? $a : $b")
row("max.<t:INT>", "t = t t", "$a > $b ? $a : $b")
row("popc.<t:b32|b64>", "u32 = t", "__builtin_popcountll($a)")
row("clz.<t:b32|b64>", "u32 = t", "$w - 1 - highest_bit($a)")
row("bfind.<t:LONG>", "u32 = t", "highest_bit($a < 0 ? ~$a : $a)")
row("bfind.shiftamt.<t:LONG>", "u32 = t", "shift_amount($a < 0 ? ~$a : $a, $w)")
row("brev.<t:b32|b64>", "t = t", "reverse_bits($a, $w)")
row("bfe.<t:LONG>", "t = t u32 u32", "extract_bits($a, $b, $c, IS_SIGNED($t))")
row("bfi.<t:b32|b64>", "t = t t u32 u32", "insert_bits($a, $b, $c, $d)")
row("dp4a.<x:WORD>.<y:WORD>", "u32 = u32 u32 u32", "dot_product($a, 8, IS_SIGNED($x), $b, IS_SIGNED($y)) + $c")
row("dp2a.lo.<x:WORD>.<y:WORD>", "u32 = u32 u32 u32", "dot_product($a, 16, IS_SIGNED($x), $b, IS_SIGNED($y)) + $c")
row("dp2a.hi.<x:WORD>.<y:WORD>", "u32 = u32 u32 u32", "dot_product($a, 16, IS_SIGNED($x), $b >> 16, IS_SIGNED($y)) + $c")

# ---- Floats ----

row("add{.rn}{.ftz}{.sat}.<t:REAL>", "t = t t", "$a + $b")
row("sub{.rn}{.ftz}{.sat}.<t:REAL>", "t = t t", "$a - $b")
row("mul{.rn}{.ftz}{.sat}.<t:REAL>", "t = t t", "$a * $b")
row("(fma|mad).rn{.ftz}{.sat}.<t:FLOAT>", "t = t t t", "fma_$t($a, $b, $c)")
row("fma.rn{.ftz}{.sat}{.relu}.<t:HALF|HALVES>", "t = t t t", "fma_to_odd($a, $b, $c)")
row("div.(rn|full){.ftz}.<t:FLOAT>", "t = t t", "$a / $b", LONG)
row("div.approx{.ftz}.<t:f32>", "t = t t", "$a * (f32)flush(1 / $b, F32)")
row("<op:add|sub|mul>.<mode:DIRECTED>{.ftz}{.sat}.<t:FLOAT>", "t = t t", "DIRECT($t, $mode, $op, $a, $b, 0)")
row("div.<mode:DIRECTED>{.ftz}.<t:FLOAT>", "t = t t", "DIRECT($t, $mode, div, $a, $b, 0)", LONG)
row("fma.<mode:DIRECTED>{.ftz}{.sat}.<t:FLOAT>", "t = t t t", "DIRECT($t, $mode, fma, $a, $b, $c)")
row("abs{.ftz}.<t:REAL>", "t = t", "fabs($a)")
row("neg{.ftz}.<t:REAL>", "t = t", "-$a")
row("copysign.<t:FLOAT>", "u = u u", "($a >> ($w - 1) << ($w - 1)) | ($b << 1 >> 1)")
row("<op:min|max>{.ftz}.<t:REAL>", "t = t t", "${op}_of_numbers($a, $b)")
row("<op:min|max>{.ftz}.NaN.<t:f32|HALF|HALVES>", "t = t t", "${op}_or_nan($a, $b)")
row("rcp.rn{.ftz}.<t:FLOAT>", "t = t", "1 / $a", LONG)
row("sqrt.rn{.ftz}.<t:FLOAT>", "t = t", "sqrt($a)", LONG)
# The manual bounds the errors of these. Here they have almost none.
row("rcp.approx{.ftz}.<t:f32>", "t = t", "1 / $a")
row("rcp.approx.<ftz:ftz>.<t:f64>", "t = t", "upper_word(1 / upper_word($a))")
row("sqrt.approx{.ftz}.<t:f32>", "t = t", "sqrt($a)")
row("rsqrt.approx.<ftz:ftz>.<t:f64>", "t = t", "upper_word(1 / sqrt(upper_word($a)))")
row("rsqrt.approx{.ftz}.<t:FLOAT>", "t = t", "1 / sqrt($a)")
row("lg2.approx{.ftz}.<t:f32>", "t = t", "log2($a)")
row("ex2.approx{.ftz}.<t:f32>", "t = t", "exp2($a)")
row("testp.finite.<t:FLOAT>", "pred = t", "isfinite($a)")
row("testp.infinite.<t:FLOAT>", "pred = t", "isinf($a)")
row("testp.notanumber.<t:FLOAT>", "pred = t", "isnan($a)")

# ---- Selection, logic and shifts ----

row("selp.<t:NUMBER>", "u = u u pred", "$c ? $a : $b")
row("and.<t:BITS|pred>", "t = t t", "$a & $b")
row("or.<t:BITS|pred>", "t = t t", "$a | $b")
row("xor.<t:BITS|pred>", "t = t t", "$a ^ $b")
row("not.<t:BITS>", "t = t", "~$a")
row("not.<t:pred>", "t = t", "!$a")
row("cnot.<t:BITS>", "t = t", "!$a")
row("lop3.<t:b32>", "t = t t t u8", "look_up($a, $b, $c, $d)")
row("shf.l.wrap.<t:b32>", "t = t t t", "((u64)$b << 32 | $a) << ($c & 31) >> 32")
row("shf.r.wrap.<t:b32>", "t = t t t", "((u64)$b << 32 | $a) >> ($c & 31)")
row("shf.l.clamp.<t:b32>", "t = t t t", "((u64)$b << 32 | $a) << ($c < 32 ? $c : 32) >> 32")
row("shf.r.clamp.<t:b32>", "t = t t t", "((u64)$b << 32 | $a) >> ($c < 32 ? $c : 32)")
row("shl.<t:BITS>", "t = t u32", "$b < $w ? $a << $b : 0")
row("shr.<t:s16|s32|s64>", "t = t u32", "$a >> ($b < $w ? $b : $w - 1)")
row("shr.<t:BITS|INT>", "t = t u32", "$b < $w ? $a >> $b : 0")

# ---- Movement and conversion ----

row("mov.<t:pred>", "t = t", "$a", MOVE)
row("prmt.<t:b32>", "t = t t t", "permute_bytes($a, $b, $c)")
row("cvt.<t:ANY_INT>.<s:ANY_INT>", "t = s", "$a")
row("cvt.sat.<t:ANY_INT>.<s:ANY_INT>", "t = s", "CLAMP_TO($t, $a)")
row("cvt.<mode:ROUNDING>i{.ftz}{.sat}.<t:ANY_INT>.<s:FLOAT|HALF>", "t = s", "TO_INTEGER($t, whole_$mode($a), sizeof x0)")
row("cvt.<mode:ROUNDING>i{.ftz}{.sat}.<t:FLOAT|HALF>.(?P=t)", "t = t", "whole_$mode($a)")
row("cvt.rn{.ftz}{.sat}.<t:FLOAT>.<s:ANY_INT|f64>", "t = s", "($t)$a")
row("cvt.<mode:DIRECTED>{.ftz}{.sat}.<t:FLOAT>.<s:ANY_INT|f64>", "t = s", "NARROW_TO($t, $mode, $a)")
row("cvt.<rounding:ROUNDING>{.sat}{.relu}.<t:HALF>.<s:[su]8|[su]16|WORD|FLOAT|HALF>", "t = s", "$a")
row("cvt.<rounding:ROUNDING>{.sat}.<t:f16>.<s:[su]64>", "t = s", "$a")
row("cvt{.ftz}{.sat}.<t:FLOAT>.<s:f32|HALF>", "t = s", "$a")
row("cvt{.sat}.<t:f64>.f64", "t = t", "$a")
row("cvt.pack.sat.<t:[su]16>.s32", "u32 = s32 s32", "(u32)CLAMP_TO($t, $a) << 16 | (u16)CLAMP_TO($t, $b)")
row("cvt.pack.sat.<t:[su]8>.s32.b32", "u32 = s32 s32 u32", "$c << 16 | (u8)CLAMP_TO($t, $a) << 8 | (u8)CLAMP_TO($t, $b)")

# fmt: on


@form("cvt.<rounding:rn|rz>{.relu}.<t:HALF>x2.f32", 3)
def convert_pair(scope: Scope, fields: Fields, operands: list[str]) -> str:
    high, low = (compute(scope, "$a", fields["t"], ["f32"], fields, [x]) for x in operands[1:])
    return scope.write(operands[0], "u32", f"(u32){high} << 16 | {low}")


@form("mov.<t:NUMBER>", 2, kind=MOVE)
def move(scope: Scope, fields: Fields, operands: list[str]) -> str:
    """Also packs and unpacks vectors, whose first element is the lowest."""
    to, source = map(elements, operands)
    type_ = fields["t"]
    if len(to) == len(source) == 1:
        return scope.write(to[0], type_, scope.read(source[0], type_))
    bits = width(type_) // max(len(to), len(source))
    if len(to) == 1:
        parts = (f"(u64){scope.read(x, f'u{bits}')} << {i * bits}" for i, x in enumerate(source))
        return scope.write(to[0], fields["u"], " | ".join(parts))
    whole = scope.read(operands[1], fields["u"])
    return "".join(scope.write(x, f"u{bits}", f"{whole} >> {i * bits}") for i, x in enumerate(to))


# ---- Extended precision ----


# The rows above have already taken the forms that neither read nor write the flag.
@form("<op:add|sub>{<carry:c>}{.cc}.<t:LONG>", 3)
@form("<op:mad>{<carry:c>}.<half:lo|hi>{.cc}.<t:LONG>", 4)
def with_carry(scope: Scope, fields: Fields, operands: list[str]) -> str:
    """A subtraction is a + ~b + 1, and leaves that sum's carry, which is the opposite of a borrow.

    The manual calls the flag a borrow there. That is the same within a chain of subtractions, but
    not where an addition reads the flag, as it does in nvcc's own division of 128-bit integers.
    """
    unsigned, subtracts = fields["u"], fields["op"] == "sub"
    a, b = (scope.read(operand, unsigned) for operand in operands[-2:])
    if fields["op"] == "mad":
        x, y = (scope.read(operand, fields["t"]) for operand in operands[1:3])
        shift = fields["w"] if fields["half"] == "hi" else 0
        a = f"({unsigned})(({fields['wide']}){x} * {y} >> {shift})"
    carry = "carry" if fields["carry"] else int(subtracts)
    total = f"(u128){a} + ({unsigned}){'~' * subtracts}{b} + {carry}"
    flag = f"carry = sum >> {fields['w']};" if fields["cc"] else ""
    return f"{{ u128 sum = {total}; {scope.write(operands[0], unsigned, 'sum')} {flag} }}"


# ---- Comparison ----

ORDERED = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNSIGNED = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
OPPOSITE = {"ltu": ">=", "leu": ">", "gtu": "<=", "geu": "<"}
FLOAT_TESTS = (
    {name: f"$a {sign} $b" for name, sign in ORDERED.items()}
    | {name: f"!($a {sign} $b)" for name, sign in OPPOSITE.items()}
    | {"ne": "islessgreater($a, $b)", "equ": "!islessgreater($a, $b)", "neu": "$a != $b"}
    | {"num": "!isunordered($a, $b)", "nan": "isunordered($a, $b)"}
)
INTEGER_TESTS = {
    name: f"$a {sign} $b" for name, sign in (ORDERED | UNSIGNED | {"ne": "!="}).items()
}
COMPARISON = r"<test:[a-z]+>{.<logic:and|or|xor>}{.ftz}"
LOGIC = {"and": "&", "or": "|", "xor": "^"}
TRUE = {"f32": "0x3f800000", "f16": "0x3c00", "bf16": "0x3f80"}


def test_of(name: str, type_: str) -> str:
    tests = FLOAT_TESTS if is_float(type_) else INTEGER_TESTS
    if name not in tests or (name in UNSIGNED and type_[0] != "u"):
        raise PtxError(f"unknown comparison .{name} of .{type_}")
    return tests[name]


def compare(scope: Scope, fields: Fields, operands: list[str]) -> tuple[str, list[str]]:
    """A declaration, and the result of each lane and of its complement, after any logic."""
    type_ = fields["t"]
    if len(operands) != 3 + bool(fields["logic"]):
        raise PtxError("a comparison has a fourth operand if and only if it has .and, .or or .xor")
    test = compute(scope, test_of(fields["test"], type_), "u32", [type_] * 2, fields, operands[1:3])
    start = f"u32 test = {test};"
    results = ["(test & 1)", "(test >> 16)"] if type_.endswith("x2") else ["test", "!test"]
    if fields["logic"]:
        start += f" pred other = {scope.read(operands[3], 'pred')};"
        results = [f"({result} {LOGIC[fields['logic']]} other)" for result in results]
    return start, results


@form(f"setp.{COMPARISON}.<t:NUMBER|REAL>", 3, 4)
def set_predicates(scope: Scope, fields: Fields, operands: list[str]) -> str:
    type_, names = fields["t"], operands[0].split("|")
    if len(operands) == 3 and len(names) == 1 and not fields["logic"] and "x2" not in type_:
        test = test_of(fields["test"], type_)
        value = compute(scope, test, "pred", [type_] * 2, fields, operands[1:])
        return scope.write(names[0], "pred", value)
    start, results = compare(scope, fields, operands)
    writes = (scope.write(name, "pred", value) for name, value in zip(names, results, strict=False))
    return f"{{ {start} {' '.join(writes)} }}"


@form(f"set.{COMPARISON}.<d:[su]16|WORD|f32|HALF|HALVES>.<t:NUMBER|REAL>", 3, 4)
def set_register(scope: Scope, fields: Fields, operands: list[str]) -> str:
    start, (first, second) = compare(scope, fields, operands)
    pair = fields["t"].endswith("x2")
    true = TRUE.get(fields["d"].removesuffix("x2"), "0xffffu" if pair else "~0u")
    value = f"{first} * {true}" + (f" | {second} * {true} << 16" if pair else "")
    result = scope.write(operands[0], f"u{width(fields['d'])}", value)
    return f"{{ {start} {result} }}"


# ---- SIMD video instructions ----

VIDEO = {
    "add": "$a + $b",
    "sub": "$a - $b",
    "avrg": "($a + $b + ($a + $b >= 0)) >> 1",
    "absdiff": "abs($a - $b)",
    "min": "$a < $b ? $a : $b",
    "max": "$a > $b ? $a : $b",
}


def selection(operand: str, lanes: int, default: range, limit: int) -> tuple[str, list[int]]:
    """A register, and the lanes that its suffix names, from the lowest up."""
    name, _, suffix = operand.partition(".")
    if suffix and not re.fullmatch(f"{'h' if lanes == 2 else 'b'}[0-{limit - 1}]+", suffix):
        raise PtxError(f"unknown selector .{suffix}")
    return name, [int(digit) for digit in suffix[:0:-1]] or list(default)


@form(f"v<op:{'|'.join(VIDEO)}><n:2|4>.<d:WORD>.<x:WORD>.<y:WORD>({{.sat}}|{{.add}})", 4, kind=LONG)
@form("vset<n:2|4>.<x:WORD>.<y:WORD>.<test:eq|ne|lt|le|gt|ge>{.add}", 4, kind=LONG)
def video(scope: Scope, fields: Fields, operands: list[str]) -> str:
    lanes = int(fields["n"])
    bits = 32 // lanes
    result, mask = selection(operands[0], lanes, range(lanes), lanes)
    a, from_a = selection(operands[1], lanes, range(lanes), 2 * lanes)
    b, from_b = selection(operands[2], lanes, range(lanes, 2 * lanes), 2 * lanes)
    if not len(from_a) == len(from_b) == lanes:
        raise PtxError(f"a selector must name {lanes} lanes")
    meaning = VIDEO[fields["op"]] if "op" in fields else INTEGER_TESTS[fields["test"]]
    body = "u64 both = (u64)b << 32 | a;"
    for lane in mask:
        x = f"({fields['x'][0]}{bits})(both >> {from_a[lane] * bits})"
        y = f"({fields['y'][0]}{bits})(both >> {from_b[lane] * bits})"
        value = meaning.replace("$a", x).replace("$b", y)
        value = f"CLAMP_TO({fields['d'][0]}{bits}, {value})" if fields.get("sat") else value
        merged = f"c = insert_bits({value}, c, {lane * bits}, {bits});"
        body += f" c += {value};" if fields["add"] else f" {merged}"
    helper = scope.unit.helper("u32", ["u32 a", "u32 b", "u32 c"], f"{body} return c;")
    inputs = ", ".join(scope.read(operand, "u32") for operand in (a, b, operands[3]))
    return scope.write(result, "u32", f"{helper}({inputs})")
