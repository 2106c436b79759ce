"""Writes a module as C. A kernel becomes a function that runs one thread.

To count instructions cheaply, each basic block adds one to its own counter, and a table says what
the block holds. An instruction whose guard is false still counts, since a GPU issues it.
"""

from . import arithmetic, machine  # noqa: F401 (They fill the table.)
from .forms import LOCAL, find
from .parse import (
    Block,
    Function,
    Instruction,
    Label,
    PtxError,
    Registers,
    Variable,
    at_line,
    parse,
)
from .scope import Scope, Unit, constant


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


class Writer:
    def __init__(self) -> None:
        self.unit = Unit()
        self.weights: list[list[int]] = []  # For each basic block, its instructions of each kind.
        self.in_block = False
        self.shared_bytes = 0  # Of the static variables that are in scope.
        self.declarations: list[str] = []
        self.code: list[str] = []

    def declare(self, scope: Scope, variable: Variable) -> None:
        if variable.space == "shared" and not variable.count:
            scope.addresses[variable.name] = "ptx_dynamic_shared"
        elif variable.space == "shared":
            if scope.outer and not scope.in_kernel:
                raise PtxError(f"{variable.name}: only a module or a kernel may own shared memory")
            offset = aligned(self.shared_bytes, variable.alignment)
            scope.addresses[variable.name] = f"(PTX_SHARED_START + {offset})"
            self.shared_bytes = offset + variable.size
        else:
            name, type_ = f"v{next(self.unit.numbers)}", f"u{8 * variable.size // variable.count}"
            scope.addresses[variable.name] = f"(u64){name}"
            array = f"_Alignas({variable.alignment}) {type_} {name}[{variable.count}]"
            if variable.space in ("global", "const"):
                values = "".join(f"{constant(value, type_)}, " for value in variable.values)
                self.declarations.append(f"static {array} = {{{values or 0}}};")
            else:
                self.declarations.append(f"{array};")
            if variable.space == "local":
                self.declarations.append(f"memset({name}, PTX_POISON, sizeof {name});")

    def instruction(self, scope: Scope, instruction: Instruction) -> None:
        row, fields = find(instruction.opcode)
        if len(instruction.operands) not in row.operands:
            raise PtxError(
                f"{instruction.opcode} is not known with {len(instruction.operands)} operands"
            )
        if not self.in_block:
            self.code.append(f"visits[{len(self.weights)}]++;")
            self.weights.append([0] * (LOCAL + 1))
        self.weights[-1][row.kind] += 1
        self.in_block = not row.branches
        text = row.emit(scope, fields, instruction.operands)
        if instruction.guard:
            text = f"if ({scope.read(instruction.guard, 'pred')}) {{ {text} }}"
        self.code.append(text)

    def block(self, outer: Scope, block: Block) -> None:
        scope = Scope(self.unit, outer)
        for label in (item for item in block.items if isinstance(item, Label)):
            scope.labels[label.name] = (f"l{next(self.unit.numbers)}", label)
        for item in block.items:
            if isinstance(item, Instruction):
                with at_line(item.line):
                    self.instruction(scope, item)
            elif isinstance(item, Label):
                self.code.append(f"{scope.labels[item.name][0]}:;")
                self.in_block = False
            elif isinstance(item, Registers):
                scope.registers[item.name + ("" if item.count is None else "<>")] = item
            elif isinstance(item, Variable):
                self.declare(scope, item)
            else:
                self.block(scope, item)
        self.declarations += [f"register {type_} {name};" for name, type_ in scope.used.values()]

    def function(self, module: Scope, function: Function) -> str:
        scope = Scope(self.unit, module)
        scope.in_kernel = function.is_kernel
        self.declarations, self.code, self.in_block = ["u32 carry;"], [], False
        for i, parameter in enumerate(function.parameters):
            scope.addresses[parameter.name] = f"parameters[{i}]"
        with at_line(function.line):
            self.block(scope, function.body)
        name = self.unit.functions[function.name][0]
        body = "\n".join(self.declarations + self.code)
        heading = f"PTX_UNOPTIMISED static void {name}(const u64 *parameters)"
        return f"/* {function.name} */\n{heading}\n{{\n{body}\n}}"

    def kernel_entry(self, function: Function) -> str:
        sizes = "".join(f"{parameter.size}, " for parameter in function.parameters)
        name = self.unit.functions[function.name][0]
        limits = f"{function.most_threads}, {aligned(self.shared_bytes, 16)}"
        return f'{{"{function.name}", {name}, {limits}, (const u32[]){{{sizes}0}}}},'


def translate(text: str) -> str:
    module, writer = parse(text), Writer()
    unit = writer.unit
    scope = Scope(unit)
    for variable in module.variables:
        writer.declare(scope, variable)
    variables, module_shared_bytes = writer.declarations, writer.shared_bytes
    for i, function in enumerate(module.functions):
        unit.functions[function.name] = (f"function{i}", len(function.parameters))

    functions, kernels = [], []
    for function in module.functions:
        writer.shared_bytes = module_shared_bytes
        functions.append(writer.function(scope, function))
        if function.is_kernel:
            kernels.append(writer.kernel_entry(function))

    weights = writer.weights or [[0]]
    return "\n".join(
        [
            '#include "floats.h"',
            f"static u64 visits[{len(weights)}];",
            *variables,
            *(f"static {body.replace('@', name)}" for body, name in unit.helpers.items()),
            *(f"static void {name}(const u64 *);" for name, _ in unit.functions.values()),
            *functions,
            "static const ptx_kernel kernels[] = {",
            *kernels,
            "{0}};",
            "static const u32 weights[][PTX_KINDS] = {",
            *(f"{{{', '.join(map(str, weight))}}}," for weight in weights),
            "};",
            "PTX_MODULE(kernels, visits, weights);\n",
        ]
    )
