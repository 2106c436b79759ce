"""The instructions that touch memory, branch, or involve other threads.

The functions that they call are in ptx.h. Addresses in every space but the shared one are the
host's own, and so are generic ones.
"""

from string import Template

from .forms import LOCAL, MOVE, OTHER, PARAMETER, SHARED, Fields, form, row
from .parse import PtxError, width
from .scope import Scope, c_type, elements, integer

# Threads take turns and there is no cache, so none of these changes what an access does.
ORDER = "{.(weak|volatile|relaxed|acquire|release|acq_rel)}{.(cta|gpu|sys)}"
EVICTION = "evict_(normal|unchanged|first|last)"
HINTS = f"(.(ca|cg|cs|lu|cv|wb|wt|nc|L1::no_allocate|L[12]::{EVICTION}|L2::(64|128|256)B))*"
POLICY = "{.<policy:L2::cache_hint>}"
SPACES = {
    ".<space:param>": PARAMETER,
    ".<space:shared>{::cta}": SHARED,
    ".<space:local>": LOCAL,
    "{.<space:global|const>}": OTHER,
}

# ---- Memory ----


def pointer(scope: Scope, space: str, operand: str, size: int, access: str) -> str:
    """The runtime checks the address, and counts the access if it is to global memory."""
    if space == "shared":
        return f"ptx_shared({scope.address(operand, 'u32')}, {size})"
    address = scope.address(operand)
    if space == "param":
        return f"({address})"
    if space in ("local", "const"):
        return f"ptx_aligned({address}, {size})"
    site = next(scope.unit.accesses)
    return f"ptx_{space or 'generic'}({address}, {size}, PTX_{access}, {site})"


def check_policy(fields: Fields, operands: list[str], others: int) -> None:
    if len(operands) != others + bool(fields.get("policy")):
        raise PtxError(f"expected {others} operands, and one more after .L2::cache_hint")


def load_or_store(scope: Scope, fields: Fields, operands: list[str]) -> str:
    check_policy(fields, operands, 2)
    loads, type_ = fields["op"] != "st", c_type(fields["t"])
    data, address = operands[:2] if loads else operands[1::-1]
    registers = elements(data)
    if len(registers) != int(fields["n"] or 1):
        raise PtxError(f"{data} has the wrong number of elements")
    size = len(registers) * width(type_) // 8
    at = (
        f"({type_} *){pointer(scope, fields['space'], address, size, 'LOAD' if loads else 'STORE')}"
    )
    single = len(registers) == 1
    places = [f"*{at}"] if single else [f"at[{i}]" for i in range(len(registers))]
    moves = "".join(
        scope.write(register, type_, place)
        if loads
        else f"{place} = {scope.read(register, type_)};"
        for register, place in zip(registers, places, strict=True)
    )
    return moves if single else f"{{ register {type_} *at = {at}; {moves} }}"


ATOMICS = {
    "and.<t:b32|b64>": "$a & $b",
    "or.<t:b32|b64>": "$a | $b",
    "xor.<t:b32|b64>": "$a ^ $b",
    "exch.<t:b32|b64>": "$b",
    "cas.<t:BITS>": "$a == $b ? $c : $a",
    "add.<t:LONG|f64>": "$a + $b",
    "inc.<t:u32>": "$a >= $b ? 0 : $a + 1",
    "dec.<t:u32>": "$a == 0 || $a > $b ? $b : $a - 1",
    "min.<t:LONG>": "$a < $b ? $a : $b",
    "max.<t:LONG>": "$a > $b ? $a : $b",
    "add.<t:f32>": "ptx_is_shared(at) ? $a + $b "
    ": flush((f32)(flush($a, F32) + flush($b, F32)), F32)",
}


def add_atomic(space: str, operation: str, meaning: str) -> None:
    @form(f"<op:atom|red>{ORDER}{space}{ORDER}.{operation}", 2, 4, kind=SPACES[space])
    def emit(scope: Scope, fields: Fields, operands: list[str]) -> str:
        operands = ["_", *operands] if fields["op"] == "red" else operands
        check_policy(fields, operands, 4 if "$c" in meaning else 3)
        result, address, *rest = operands
        type_ = c_type(fields["t"])
        at = pointer(scope, fields["space"], address, width(type_) // 8, "ATOMIC")
        inputs = {name: scope.read(x, type_) for name, x in zip("bc", rest, strict=False)}
        update = Template(meaning).substitute(inputs, a="old")
        keep = scope.write(result, type_, "old")
        return f"{{ {type_} *at = {at}, old = *at; *at = {update}; {keep} }}"


for space_form, space_kind in SPACES.items():
    access_form = f"<op:ld|ldu|st>{ORDER}{space_form}{HINTS}{POLICY}{HINTS}{{.v<n:2|4>}}.<t:STORED>"
    form(access_form, 2, 3, kind=space_kind)(load_or_store)
    if space_kind in (SHARED, OTHER):
        for atomic in ATOMICS.items():
            add_atomic(space_form, *atomic)

row("cvta{.to}.(global|local|const|param).<t:u64>", "t = t", "$a", MOVE)
row("cvta.shared{::cta}.<t:u64>", "t = u32", "ptx_shared_origin + $a")
row("cvta.to.shared{::cta}.<t:u64>", "t = t", "$a - ptx_shared_origin")
row("isspacep.shared{::cta}", "pred = u64", "ptx_is_shared((void *)$a)")


@form(f"cp.async.(ca|cg).shared{{::cta}}.global{POLICY}{HINTS}", 3, 5)
def copy_async(scope: Scope, fields: Fields, operands: list[str]) -> str:
    """A fourth operand has the number of bytes to read, or a predicate that says to read none."""
    to, source, size, *rest = operands[: len(operands) - bool(fields["policy"])]
    if integer(size) not in (4, 8, 16) or len(rest) > 1:
        raise PtxError("cp.async takes 4, 8 or 16 bytes, and at most one operand for its source")
    limit = rest[0] if rest else size
    ignores = (scope.register(limit.lstrip("!")) or ("", ""))[1] == "pred"
    read = f"{scope.read(limit, 'pred')} ? 0 : {size}" if ignores else scope.read(limit, "u32")
    addresses = f"{scope.address(to, 'u32')}, {scope.address(source)}"
    return f"ptx_copy({addresses}, {size}, {read}, {next(scope.unit.accesses)});"


@form(f"createpolicy.fractional(.L2::{EVICTION})+.b64", 1, 2)
def create_policy(scope: Scope, fields: Fields, operands: list[str]) -> str:
    return scope.write(operands[0], "u64", "0")


@form(f"prefetch{{.global}}.(L1|L2|L2::{EVICTION})", 1)
def prefetch(scope: Scope, fields: Fields, operands: list[str]) -> str:
    return f"{scope.address(operands[0])};"


# ---- Other threads ----


def statement(text: str, types: str, meaning: str) -> None:
    """Adds an instruction that has no result."""

    @form(text, len(types.split()))
    def emit(scope: Scope, fields: Fields, operands: list[str]) -> str:
        inputs = dict(zip("ab", map(scope.read, operands, types.split()), strict=False))
        return f"{Template(meaning).substitute(inputs)};"


statement("cp.async.commit_group", "", "ptx_commit()")
statement("cp.async.wait_group", "u32", "ptx_wait($a)")
statement("cp.async.wait_all", "", "ptx_commit(), ptx_wait(0)")
statement("(bar|barrier){.cta}.sync{.aligned}", "u32", "ptx_barrier($a, 0)")
statement("bar.warp.sync", "u32", "ptx_ballot(0, $a)")
statement("(membar.(cta|gl|sys)|fence{.(sc|acq_rel)}.(cta|gpu|sys))", "", "")
statement("trap", "", "ptx_trap(); return")

row("(bar|barrier){.cta}.red.popc{.aligned}.u32", "u32 = u32 pred", "ptx_barrier($a, $b)")
row("(bar|barrier){.cta}.red.or{.aligned}.pred", "pred = u32 pred", "ptx_barrier($a, $b) != 0")
row("(bar|barrier){.cta}.red.and{.aligned}.pred", "pred = u32 pred", "ptx_barrier($a, !$b) == 0")
row("vote.sync.ballot.b32", "u32 = pred u32", "ptx_ballot($a, $b)")
row("vote.sync.any.pred", "pred = pred u32", "ptx_ballot($a, $b) != 0")
row("vote.sync.all.pred", "pred = pred u32", "ptx_ballot(!$a, $b) == 0")
row("vote.sync.uni.pred", "pred = pred u32", "ptx_is_uniform($a, $b)")
row("redux.sync.<op:add|min|max>.<t:WORD>", "t = t u32", "ptx_reduce(PTX_$op, $a, $b)")
row("redux.sync.<op:and|or|xor>.<t:b32>", "t = t u32", "ptx_reduce(PTX_$op, $a, $b)")


@form("shfl.sync.<mode:up|down|bfly|idx>.b32", 5)
def shuffle(scope: Scope, fields: Fields, operands: list[str]) -> str:
    result, _, in_range = operands[0].partition("|")
    inputs = ", ".join(scope.read(operand, "u32") for operand in operands[1:])
    writes = scope.write(result, "u32", "got") + scope.write(in_range or "_", "pred", "got >> 32")
    return f"{{ u64 got = ptx_shuffle(PTX_{fields['mode']}, {inputs}); {writes} }}"


# ---- Control flow ----


@form("bra{.uni}", 1, branches=True)
def branch(scope: Scope, fields: Fields, operands: list[str]) -> str:
    return f"goto {scope.label(operands[0])[0]};"


@form("brx.idx{.uni}", 2, branches=True)
def branch_by_index(scope: Scope, fields: Fields, operands: list[str]) -> str:
    targets = scope.label(operands[1])[1].targets
    if not targets:
        raise PtxError(f"{operands[1]} is not a list of branch targets")
    cases = " ".join(f"case {i}: goto {scope.label(name)[0]};" for i, name in enumerate(targets))
    return f"switch ({scope.read(operands[0], 'u32')}) {{ {cases} default: ptx_trap(); return; }}"


@form("call{.uni}", 1, 3)
def call(scope: Scope, fields: Fields, operands: list[str]) -> str:
    """A function is given the addresses of its results and then those of its arguments."""
    name = "".join(operand for operand in operands if operand[0] != "(")
    if name not in scope.unit.functions:
        raise PtxError(f"{name} is not a function that this module defines")
    arguments = [x for operand in operands if operand[0] == "(" for x in elements(operand)]
    c_name, count = scope.unit.functions[name]
    if len(arguments) != count:
        raise PtxError(f"{name} has {count} results and parameters")
    return f"{c_name}((u64[]){{{''.join(f'{scope.variable(x)}, ' for x in arguments)}0}});"


@form("<op:ret|exit>{.uni}", 0, branches=True)
def leave(scope: Scope, fields: Fields, operands: list[str]) -> str:
    if fields["op"] == "exit" and not scope.in_kernel:
        raise PtxError("exit is known only in a kernel's own body")
    return "return;"
