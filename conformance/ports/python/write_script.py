"""Writes a script that shows a built-in port's failure with its framework alone.

Usage: write_script.py DIRECTORY

The directory has the calls that the port recorded as it ran one case, and failure.json, which is
that case's record with its "entry" from the case file. The script is written there as script.py,
but only once it has been seen to fail in the same way. Otherwise the reason is in reason.txt.
"""

from __future__ import annotations

import difflib
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from tensor_conform.arrays import values_of
from tensor_conform.literals import GUARD, number, numpy_tensors, torch_tensors
from tensor_conform.source_port import Call

RANKS = """\
def main(rank, path):
    dist.init_process_group({backend!r}, f"file://{{path}}", rank=rank, world_size={ranks})
    group = dist.group.WORLD
{body}
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (f"{{folder}}/store",), {ranks})
"""
# So many characters of an error must be in the script's own.
SAME_WORDS = 20
# Beyond the time that the case itself was given.
SECONDS_TO_START = 60


class NoScript(Exception):  # noqa: N818
    """Its message finishes "no script, since"."""


def calls_in(path: Path) -> list[Call]:
    calls = []
    with path.open("rb") as file:
        while file.peek():
            calls.append(pickle.load(file))
    return calls


class Failure:
    def __init__(self, directory: Path) -> None:
        self.record: dict[str, Any] = json.loads((directory / "failure.json").read_bytes())
        self.message: str = self.record["message"]
        self.entry: dict[str, Any] = self.record["entry"]
        self.ranks: int = self.record["ranks"]
        self.rank: int = max(self.record.get("rank", 0), 0)
        family = self.record["operation"].split(".")[0]
        paths = [directory / f"coll.{r}" for r in range(self.ranks)] or [directory / family]
        if "call" in self.record or "scenario" in self.entry:
            raise NoScript("it takes a sequence of calls")
        if not all(path.exists() for path in paths):
            raise NoScript("the framework was not called")
        # A gradient may follow a forward pass that is to blame, and a collective may have a sequel.
        which = 0 if self.ranks or "call_name" in self.record else -1
        self.calls = [calls_in(path)[which] for path in paths]
        self.is_torch = self.calls[0].port == "torch"
        self.is_stray = self.record.get("rule") == "memory.bounds"
        self.is_value = "coordinate" in self.record and not self.is_stray
        self.result = "indices" if self.record.get("rule") == "pool.index" else "y"

    def place(self) -> tuple[int, ...]:
        """Of the wrong element, in the tensor that the framework was given."""
        at, shape = self.record["coordinate"], self.calls[self.rank].tensors[self.result].shape
        if self.entry["op"] != "pool":
            stated = self.entry["expect"][self.rank] if self.ranks else self.entry["expect"]
            flat = np.ravel_multi_index(at, stated["shape"]) if at else 0
            return tuple(map(int, np.unravel_index(flat, shape)))
        if self.is_torch and self.entry["layout"] == "channels_last":
            at = [at[0], at[-1], *at[1:-1]]
        return (*at[:2], *[0] * (len(shape) - len(at)), *at[2:])

    def value(self, which: str) -> float:
        """The record's expected or actual value, as the framework counts."""
        call = self.calls[self.rank]
        tensor = call.tensors[self.result]
        bits = np.array([int(self.record[f"{which}_bits"], 16)], f"u{tensor.array.itemsize}")
        value: float = values_of(bits.view(tensor.array.dtype), tensor.dtype).item()
        if self.result == "indices" and not self.is_torch:
            shape, at = call.tensors["x"].shape, self.place()
            axis = -1 if self.entry["layout"] == "channels_last" else 1
            value += (at[0] * shape[axis] + at[axis]) * math.prod(shape[1:]) // shape[axis]
        return value

    def value_check(self, which: str) -> str:
        wanted, element = (
            self.value(which),
            f"{self.result}[{str(self.place())[1:-1].rstrip(',') or '()'}]",
        )
        gap = abs(self.value("expected") - self.value("actual"))
        if wanted != wanted:
            test = "got != got"
        elif self.record.get("bound") and math.isfinite(gap):
            test = f"abs(got - {number(wanted)}) < {gap / 2:.2g}"
        elif wanted == 0 and gap == 0:
            test = f"str(got) == {str(wanted)!r}"
        else:
            test = f"got == {number(wanted)}"
        return f'got = {element}.item()\nassert {test}, f"{element} is {{got}}, not {wanted}"'

    def check(self, which: str) -> str:
        call = self.calls[self.rank]
        if self.message.startswith("the result has the wrong shape"):
            shape = call.tensors["y"].shape
            return f'assert y.shape == {shape}, f"the shape is {{tuple(y.shape)}}, not {shape}"'
        if self.is_stray and self.is_torch:
            return f'y.fill_({GUARD})\nassert (y_memory == {GUARD}).all(), "written outside y"'
        if self.is_value and self.record.get("rule") != "memory.inputs":
            return self.value_check(which)
        if self.record["status"] == "fail" and not self.message.startswith("the call failed"):
            raise NoScript("only the suite can observe this kind of failure")
        return ""

    def statements(self, call: Call) -> str:
        make = torch_tensors if self.is_torch else numpy_tensors
        scalars = (f"{k} = {number(v)}\n" for k, v in call.scalars.items() if k != "backend")
        return "".join(scalars) + make(call, guarded=self.is_stray)

    def for_ranks(self, check: str) -> str:
        is_shared = len({call.source for call in self.calls}) == 1
        body = ""
        for rank, call in enumerate(self.calls):
            own = self.statements(call) + ("" if is_shared else call.source + "\n")
            body += f"if rank == {rank}:\n{textwrap.indent(own or 'pass', '    ').rstrip()}\n"
        body += (self.calls[0].source + "\n") * is_shared
        body += f"if rank == {self.rank}:\n{textwrap.indent(check, '    ')}" * bool(check)
        backend = self.calls[0].scalars["backend"]
        return RANKS.format(backend=backend, ranks=self.ranks, body=textwrap.indent(body, "    "))

    def script(self, which: str = "expected") -> str:
        call, check = self.calls[0], self.check(which)
        if self.ranks:
            text = "import os\nimport tempfile\n" + call.setup + "\n\n" + self.for_ranks(check)
        else:
            text = f"{call.setup}\n{self.statements(call)}{call.source}\n{check}".rstrip() + "\n"
        # An encoding can be declared in the first two lines, so the port's words come later.
        heading = ["This script fails with:", "", call.description, self.message]
        heading += [f"It looks as if {self.record['matches']}."] if "matches" in self.record else []
        lines = (line for words in heading for line in textwrap.wrap(words, 98) or [""])
        printable = ("".join(filter(str.isprintable, line)) for line in lines)
        return "".join(f"# {line}".rstrip() + "\n" for line in printable) + without_unused(text)


def without_unused(script: str) -> str:
    """Drops the lines of the setup that give a name which nothing uses."""
    lines = script.splitlines(keepends=True)
    for line in list(lines):
        words = line.split()
        name = words[-1] if line.startswith("import ") else words[0] if words else ""
        is_optional = name in ("math", "dist", "F", "aten", "device") and not line[0].isspace()
        if is_optional and not any(
            f"{name}." in other or f"={name}" in other for other in lines if other is not line
        ):
            lines.remove(line)
    return "".join(lines)


def run(path: Path, script: str, seconds: float) -> tuple[int | None, str]:
    """Its exit status, or None if it hung, and its errors. The suite's package is out of reach."""
    path.write_text(script, encoding="utf-8")
    command = [sys.executable, str(path)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    ) as child:
        try:
            errors = child.communicate(timeout=seconds)[1]
        except subprocess.TimeoutExpired:
            return None, ""
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
    return child.returncode, " ".join(errors.decode(errors="replace").split())


def fails_alike(failure: Failure, path: Path) -> bool:
    seconds = failure.record["timeout"] + SECONDS_TO_START
    # A check that can also pass is one that looks at the right element.
    if failure.is_value and run(path, failure.script("actual"), seconds)[0] != 0:
        return False
    status, errors = run(path, failure.script(), seconds)
    if status is None or failure.record["status"] == "timeout":
        return status is None and failure.record["status"] == "timeout"
    if failure.record["status"] == "crash":
        return status < 0 or "terminated with signal" in errors
    if failure.check("expected") or "assert" in failure.calls[0].source:
        return "AssertionError" in errors
    words = failure.message.split("Error: ", 1)[-1]
    match = difflib.SequenceMatcher(None, words, errors, autojunk=False).find_longest_match()
    return status != 0 and match.size >= min(SAME_WORDS, len(words))


def main(directory: Path) -> None:
    trial = directory / "trial.py"
    try:
        if not fails_alike(Failure(directory), trial):
            raise NoScript("the framework's call did not fail in the same way outside the suite")
        trial.rename(directory / "script.py")
    except NoScript as reason:
        (directory / "reason.txt").write_text(str(reason), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
