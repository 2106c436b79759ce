"""What the built-in ports share. They write each call as source text and run that, so the script
that `tensor-conform export` writes holds the very lines that failed."""

from __future__ import annotations

import functools
import importlib
import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

from numpy.typing import NDArray

from . import Port, Unsupported

# An error with these words is a fault, even if it also says that something is not supported.
FAULT = re.compile(r"INTERNAL ASSERT|report a bug|^AcceleratorError|\b[A-Za-z]+ error: ")


@functools.lru_cache(maxsize=1024)
def compiled(source: str) -> CodeType:
    return compile(source, "<the call>", "exec")


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


@dataclass
class Recorded:
    """A tensor as it was before a call."""

    array: NDArray[Any]
    dtype: str
    strides: tuple[int, ...]  # In bytes. The array's own are lost when it is stored.
    address: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape


@dataclass
class Call:
    port: str
    description: str
    setup: str
    source: str
    tensors: dict[str, Recorded]
    scalars: dict[str, Any]


class SourcePort(Port):
    tensors = "dlpack"
    opts_in = ("float8", "int16_pooling", "rescale")
    option_names: ClassVar[str]  # Besides import.
    refusal: ClassVar[re.Pattern[str]]  # In an error by which the library declines a call.

    def __init__(self, options: dict[str, str], index: int) -> None:
        """Takes its own options out of `options`."""
        self.modules = [name for name in options.pop("import", "").split(",") if name]
        for name in self.modules:
            importlib.import_module(name)
        self.recording = options.pop("record", "")  # Export's directory for the calls.
        self.setup = ""  # The source that comes before any call.

    def refuse_rest(self, options: dict[str, str]) -> None:
        if options:
            raise ValueError(f"{next(iter(options))} is not one of: import, {self.option_names}")

    def record(self, part: str, source: str, values: dict[str, Any]) -> None:
        """Before the call, which may crash. A tensor that is None is left out."""
        if self.recording:
            setup = "".join(f"import {name}\n" for name in self.modules) + self.setup
            tensors = {
                name: Recorded(v.array, v.dtype, v.array.strides, v.array.ctypes.data)
                for name, v in values.items()
                if hasattr(v, "array")
            }
            scalars = {k: v for k, v in values.items() if k not in tensors and v is not None}
            with (Path(self.recording) / part).open("ab") as file:
                pickle.dump(
                    Call(self.name, self.description, setup, source, tensors, scalars), file
                )

    def execute(self, source: str, names: dict[str, Any]) -> None:
        try:
            exec(compiled(source), names)
        except Exception as error:
            words = f"{type(error).__name__}: {error}".splitlines()[0]
            if self.refusal.search(words) and not FAULT.search(words):
                raise Unsupported(words[:200]) from None
            raise
