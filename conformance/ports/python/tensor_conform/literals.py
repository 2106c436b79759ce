"""A recorded call's tensors as Python source."""

from __future__ import annotations

import ast
import base64
import math
import re
import textwrap
import zlib

import numpy as np

from .arrays import STORAGE, values_of
from .source_port import Call, Recorded

# What the memory around a guarded output holds, and how many elements of it are at each end.
GUARD, MARGIN = 77, 64
# More values than these are compressed.
MOST_LISTED = 256


def number(value: object) -> str:
    return (
        f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else str(value)
    )


def flat_values(tensor: Recorded) -> str:
    """An expression for the list of its elements, in row-major order."""
    values = values_of(tensor.array, tensor.dtype).ravel()
    bits = values.view(f"u{values.itemsize}")
    periods = (n for n in range(1, min(len(bits) // 2, MOST_LISTED) + 1) if len(bits) % n == 0)
    period = next((n for n in periods if (bits[n:] == bits[:-n]).all()), len(bits))
    if period > MOST_LISTED:
        packed = textwrap.wrap(base64.b64encode(zlib.compress(values.tobytes(), 9)).decode(), 92)
        data = '__import__("base64").b64decode(\n' + "".join(f'    "{line}"\n' for line in packed)
        data = f'__import__("zlib").decompress({data}))'
        return f'__import__("numpy").frombuffer({data}, "{values.dtype}").tolist()'
    # NumPy prints the fewest digits that give the value back.
    words = (str(v) if np.isfinite(v) else number(v.item()) for v in values[:period])
    listed = "\n    ".join(textwrap.wrap(", ".join(words), 80, break_on_hyphens=False))
    return f"[{listed}]" + f" * {len(bits) // max(period, 1)}" * (period < len(bits))


def is_read(name: str, source: str) -> bool:
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return any(node.id == name and isinstance(node.ctx, ast.Load) for node in names)


def numpy_tensors(call: Call, *, guarded: bool) -> str:
    text = "import ml_dtypes\n" * any(t.dtype in STORAGE for t in call.tensors.values())
    for name, t in call.tensors.items():
        if is_read(name, call.source):
            kind = f"ml_dtypes.{t.dtype}" if t.dtype in STORAGE else f'"{t.dtype}"'
            text += f"{name} = np.array({flat_values(t)}, {kind}).reshape({list(t.shape)})\n"
    return text


def torch_tensor(name: str, call: Call, *, guarded: bool) -> str:
    t, device = call.tensors[name], "" if 'device("cpu")' in call.setup else ", device=device"
    shape, kind = list(t.shape), f"dtype=torch.{t.dtype}{device}"
    strides = [stride // t.array.itemsize for stride in t.strides]
    # Elements that a stride of 0 repeats are stored once.
    once = (
        t.array[tuple(slice(None if step else 1) for step in strides)] if t.array.size else t.array
    )
    stored = Recorded(once, t.dtype, t.strides, t.address)
    made = f"torch.tensor({flat_values(stored)}, {kind})"
    made += f".reshape({list(once.shape)})" * (once.ndim != 1)
    dense = [math.prod(once.shape[axis + 1 :]) for axis in range(once.ndim)]
    if guarded:
        size = 2 * MARGIN + 1 + sum(step * (n - 1) for step, n in zip(strides, shape, strict=True))
        memory = f"{name}_memory = torch.full([{size}], {GUARD}, {kind})\n"
        return f"{memory}{name} = {name}_memory.as_strided({shape}, {strides}, {MARGIN})\n"
    # PyTorch tells a tensor's layout by all its strides, those of axes with one element too.
    if once.size and strides != dense:
        strided = f"torch.empty_strided({list(once.shape)}, {strides}, {kind})"
        text = f"{name} = {made}\n{name} = {strided}.copy_({name})\n"
        if name in ("y", "indices") and re.search("(out|grad_input)=y", call.source):
            text = f"{name} = {strided}.fill_({GUARD})\n"
    else:
        text = f"{name} = {made}\n"
    return text + f"{name} = {name}.expand({shape})\n" * (once.shape != t.shape)


def start_within(part: Recorded, whole: Recorded) -> int | None:
    """Where a collective's one tensor lies in its other, if it does."""
    start = (part.address - whole.address) // whole.array.itemsize
    is_flat = part.array.ndim == whole.array.ndim == 1 and part.array.size > 0
    return start if is_flat and 0 <= start <= whole.array.size - part.array.size else None


def torch_tensors(call: Call, *, guarded: bool) -> str:
    used = [(name, t) for name, t in call.tensors.items() if is_read(name, call.source)]
    used.sort(key=lambda pair: -pair[1].array.size)
    text = ""
    for place, (name, t) in enumerate(used):
        start = start_within(t, used[0][1]) if place and "backend" in call.scalars else None
        if start is None:
            text += torch_tensor(name, call, guarded=guarded and name == "y")
        else:
            text += f"{name} = {used[0][0]}[{start}:{start + t.array.size}]\n"
    return text
