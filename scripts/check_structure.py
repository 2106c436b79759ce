#!/usr/bin/env python3
"""Checks that includes point one way between folders, and that no folder is crowded.

Usage: check_structure.py SOURCE_DIRECTORY
"""

import graphlib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "lib/include/tensor"
RUNNER = "conformance/runner"

# Each folder, and the folders just below it. A file may include headers from its own folder and
# from any that is below it, directly or not. docs/architecture.md draws this table.
BELOW: dict[str, list[str]] = {
    PUBLIC: [],
    "lib/core": [PUBLIC],
    "lib/pool": ["lib/core"],
    "lib/gpu": ["lib/core"],
    "lib/gpu/pool": ["lib/gpu"],
    "lib/gpu/pool/forward": ["lib/gpu/pool"],
    "lib/gpu/pool/backward": ["lib/gpu/pool"],
    "lib/cpu/kernels": ["lib/core"],
    "lib/cpu/kernels/fold": ["lib/cpu/kernels"],
    "lib/cpu/ops": ["lib/cpu/kernels"],
    "lib/cpu/pool": ["lib/cpu/ops"],
    "lib/cpu/pool/passes": ["lib/cpu/pool", "lib/cpu/kernels/fold"],
    "lib/cpu": ["lib/cpu/pool/passes"],
    "lib/comm/operand": ["lib/core"],
    "lib/comm": ["lib/comm/operand"],
    "lib/comm/wire": ["lib/comm"],
    "lib/comm/coll": ["lib/comm/wire"],
    "lib/comm/algorithm": ["lib/comm/coll"],
    "lib/comm/exact": ["lib/comm/coll"],
    "lib/comm/p2p": ["lib/comm"],
    "lib/comm/setup": ["lib/comm/algorithm", "lib/comm/exact", "lib/comm/p2p"],
    "lib/pmpi": [PUBLIC],
    "conformance/ports": [PUBLIC],
    "conformance/ports/nccl": ["conformance/ports"],
    "conformance/base": [PUBLIC],
    "conformance/reference": ["conformance/base", "conformance/ports"],
    RUNNER: ["conformance/reference"],
    f"{RUNNER}/hosts": [RUNNER],
    f"{RUNNER}/rank": [f"{RUNNER}/hosts"],
    f"{RUNNER}/random": [RUNNER],
    f"{RUNNER}/judge": [f"{RUNNER}/rank"],
    f"{RUNNER}/cases": [f"{RUNNER}/rank", f"{RUNNER}/random"],
    f"{RUNNER}/report": [f"{RUNNER}/cases"],
    f"{RUNNER}/ending": [f"{RUNNER}/report"],
    f"{RUNNER}/launch": [f"{RUNNER}/ending", f"{RUNNER}/judge"],
    f"{RUNNER}/stored": [f"{RUNNER}/report"],
    f"{RUNNER}/export": [f"{RUNNER}/launch"],
    "conformance/kernels/tensor": [f"{RUNNER}/cases", f"{RUNNER}/judge"],
    "conformance/kernels/pool": [f"{RUNNER}/cases", f"{RUNNER}/judge"],
    "conformance/mpi": [f"{RUNNER}/cases", f"{RUNNER}/judge"],
    "conformance/mpi/soak/report": [f"{RUNNER}/report"],
    "conformance/mpi/soak/plan": [f"{RUNNER}/hosts"],
    "conformance/mpi/soak/rank": ["conformance/mpi/soak/plan", f"{RUNNER}/rank"],
    "conformance/mpi/soak/verdict": ["conformance/mpi/soak/plan", f"{RUNNER}/rank"],
    "conformance/mpi/soak": [
        "conformance/mpi/soak/rank",
        "conformance/mpi/soak/report",
        "conformance/mpi/soak/verdict",
        f"{RUNNER}/launch",
    ],
    "conformance/bench": ["conformance/kernels/pool", f"{RUNNER}/launch"],
    "conformance/bench/mpi": ["conformance/bench"],
    "conformance/probe": [
        "conformance/kernels/pool",
        "conformance/kernels/tensor",
        "conformance/mpi",
        f"{RUNNER}/launch",
    ],
    "conformance": [
        "conformance/bench/mpi",
        "conformance/mpi/soak",
        "conformance/probe",
        f"{RUNNER}/export",
        f"{RUNNER}/stored",
    ],
    "docs/examples": [PUBLIC],
    "tests/cuda": [PUBLIC],
    "tests/cuda_host/include": [],
    "tests/cuda_host": ["tests/cuda_host/include", "lib/core"],
    "tests/cuda_ptx": ["tests/cuda_host", "conformance/ports"],
    "tests/collectives/support": ["lib/comm", "conformance/ports"],
    "tests/collectives": ["tests/collectives/support", "lib/comm/exact", "tests/unit"],
    "tests/cluster": [],
    "tests/nccl_double": ["conformance/ports/nccl", "tests/unit"],
    "tests/pmpi": ["tests/unit"],
    "tests/simgrid": [PUBLIC],
    "tests/fuzz": ["conformance", "lib/core"],
    "tests/unit": ["conformance", "lib/core"],
    "tests/unit/programs": ["tests/unit/library"],
    "tests/unit/kernels": ["tests/unit/library"],
    "tests/unit/judging": ["tests/unit"],
    "tests/unit/suite": ["tests/unit"],
    "tests/unit/cluster": ["tests/unit"],
    "tests/unit/commands": ["tests/unit"],
    "tests/unit/library": ["tests/unit", "tests/cuda_host", "lib/comm", "lib/cpu"],
    "tests/unit/cuda": ["tests/unit/library"],
    "tests/unit/types": ["tests/unit/library"],
}

MOST_FILES = 20
TOP_FOLDERS = ["lib", "conformance", "docs/examples", "tests"]
FROZEN = "tests/compat"
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".cu", ".cuh"}
# Where the compiler looks, after the including file's own folder.
SEARCH_PATH = ["lib/include", "lib", "conformance", "tests"]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def reachable() -> dict[str, set[str]]:
    """For each folder, those that it may include from. A cycle in the table raises an error."""
    allowed: dict[str, set[str]] = {}
    for folder in graphlib.TopologicalSorter(BELOW).static_order():
        allowed[folder] = {folder}.union(*(allowed[lower] for lower in BELOW[folder]))
    return allowed


def includes(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The project's own files that a source includes, with the numbers of those lines."""
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            folders = [source.parent] * (match[1] == '"') + [Path(path) for path in SEARCH_PATH]
            candidates = [Path(os.path.normpath(folder / match[2])) for folder in folders]
            if found := next((path for path in candidates if (root / path).is_file()), None):
                yield number, found


def complaints(root: Path) -> Iterator[str]:
    allowed = reachable()
    files = [path.relative_to(root) for top in TOP_FOLDERS for path in (root / top).rglob("*")]
    sources = sorted(f for f in files if f.suffix in SUFFIXES and not f.is_relative_to(FROZEN))
    if not sources:
        yield f"{root}: it has no sources"
    for folder, count in Counter(str(source.parent) for source in sources).items():
        if folder not in allowed:
            yield f"{folder}: add this folder to the table in scripts/check_structure.py"
        if count > MOST_FILES:
            yield f"{folder}: it has {count} source files, and may have {MOST_FILES}"
    for source in sources:
        folder = str(source.parent)
        for number, header in includes(root, source):
            if folder in allowed and str(header.parent) not in allowed[folder]:
                yield f"{source}:{number}: {header} is not in a folder below {folder}"


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    found = list(complaints(Path(sys.argv[1])))
    for complaint in found:
        print(complaint)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
