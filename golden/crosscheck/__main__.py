"""Compare the golden files in a directory with PyTorch, ONNX Runtime and ml_dtypes."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import ml_dtypes
import onnxruntime
import torch

from . import eight_bit, files, onnx_runtime, torch_elementwise, torch_pool
from .compare import Comparison

Peer = Callable[[files.Problem], Iterator[Comparison]]

PEER_NAMES = ("PyTorch", "ONNX Runtime", "ml_dtypes")
# Each file, the key that names a problem's operation, and its peers in the order above.
PARTS: tuple[tuple[str, str, tuple[Peer | None, ...]], ...] = (
    ("pool", "mode", (torch_pool.comparisons, onnx_runtime.pool_comparisons)),
    ("tensor", "op", (torch_elementwise.tensor_comparisons, onnx_runtime.tensor_comparisons)),
    ("collectives", "reduce", (torch_elementwise.collective_comparisons,)),
    ("pool-1.1", "mode", (torch_pool.comparisons, onnx_runtime.pool_comparisons)),
    ("tensor-f8", "op", (None, None, eight_bit.tensor_comparisons)),
    ("collectives-f8", "reduce", (None, None, eight_bit.collective_comparisons)),
    ("exact-f8", "reduce", (None, None, eight_bit.exact_comparisons)),
)
COLUMNS = ("problems", "compared", *PEER_NAMES, "elements")


def _check(
    problem: files.Problem, peers: tuple[Peer | None, ...], tally: Counter[str]
) -> list[str]:
    """Count the problem under each peer that judged any of it, and return the disagreements."""
    failures = []
    judged_by = set()
    for name, peer in zip(PEER_NAMES, peers, strict=False):
        for comparison in peer(problem) if peer else ():
            if difference := comparison.difference():
                failures.append(f"{name} differs {difference} in {files.describe(problem)}")
            elif elements := comparison.elements():
                tally["elements"] += elements
                judged_by |= {name, "compared"}
    tally.update(["problems", *judged_by])
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="crosscheck", description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    torch.set_num_threads(1)

    tallies: dict[str, Counter[str]] = {}
    failures = []
    for part, key, peers in PARTS:
        for problem in files.read(directory, part):
            name = "rescale" if torch_pool.requantises(problem) else problem[key]
            tally = tallies.setdefault(f"{part} {name}", Counter())
            failures += _check(problem, peers, tally)
    failures += [f"nothing compared for {name}" for name, t in tallies.items() if not t["compared"]]

    print(f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}", end=", ")
    print(f"ml_dtypes {ml_dtypes.__version__}")
    print(" " * 20 + "".join(f"{column:>14}" for column in COLUMNS))
    for name, tally in tallies.items():
        print(f"{name:20}" + "".join(f"{tally[column]:14}" for column in COLUMNS))
    for failure in failures:
        print(failure, file=sys.stderr)
    print(f"{sum(t['compared'] for t in tallies.values())} compared, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
