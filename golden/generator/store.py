"""One safetensors file: a list of problems, and the tensors that they name."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .dtypes import BOOL, DType


@dataclass(frozen=True)
class Tensor:
    stored_type: str
    element_size: int
    shape: tuple[int, ...]
    content: bytes

    @staticmethod
    def of(dtype: DType, shape: Sequence[int], values: Sequence[float]) -> "Tensor":
        assert len(values) == math.prod(shape), f"{len(values)} values for shape {shape}"
        stored_type = "U8" if dtype is BOOL and max(values) > 1 else dtype.name.upper()
        stored_type = stored_type.replace("F8", "F8_")
        return Tensor(stored_type, dtype.bits // 8, tuple(shape), dtype.encode(values))


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


class Store:
    """Collects problems, and keeps one copy of each distinct tensor."""

    def __init__(self) -> None:
        self.problems: list[dict[str, object]] = []
        self._keys: dict[Tensor, str] = {}
        self._identities: set[str] = set()

    def add(self, settings: Mapping[str, object], tensors: Mapping[str, Tensor]) -> None:
        identity = _compact(sorted(settings.items()))
        assert identity not in self._identities, f"two problems are both {identity}"
        self._identities.add(identity)
        keys = {
            role: self._keys.setdefault(tensor, f"t{len(self._keys)}")
            for role, tensor in tensors.items()
        }
        self.problems.append({**settings, **keys})

    def serialize(self) -> bytes:
        """The widest elements go first, after a header padded to 8 bytes, so all are aligned."""
        header: dict[str, object] = {"__metadata__": {"problems": _compact(self.problems)}}
        body = bytearray()
        for tensor in sorted(self._keys, key=lambda tensor: -tensor.element_size):
            header[self._keys[tensor]] = {
                "dtype": tensor.stored_type,
                "shape": tensor.shape,
                "data_offsets": (len(body), len(body) + len(tensor.content)),
            }
            body += tensor.content
        text = _compact(header).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text + body
