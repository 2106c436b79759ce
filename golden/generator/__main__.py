"""Write the golden files and their manifests into a directory."""

import argparse
import hashlib
import json
from pathlib import Path

from . import collectives, exact_sums, pool, seeded, tensor, tensor_f8

FORMAT_VERSION = 1
SIZE_LIMIT = 16_000_000

# Each edition has a manifest for the files that it added, so an earlier one's never change.
MANIFESTS = {
    "manifest.json": {"pool": pool.build, "collectives": collectives.build, "tensor": tensor.build},
    "manifest-1.1.json": {
        "seeded": seeded.build,
        "exact": exact_sums.build,
        "pool-1.1": pool.build_1_1,
        "collectives-f8": collectives.build_f8,
        "exact-f8": exact_sums.build_f8,
        "tensor-f8": tensor_f8.build,
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("directory", type=Path)
    directory: Path = parser.parse_args().directory

    if not __debug__:
        parser.error("the generator checks its data with assertions, which -O turns off")

    files = {}
    for manifest, parts in MANIFESTS.items():
        entries = {}
        for part, build in parts.items():
            store = build()
            name = f"{part}.safetensors"
            files[name] = content = store.serialize()
            entries[name] = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
            print(f"{name}: {len(store.problems)} problems, {len(content)} bytes")
        text = json.dumps({"format_version": FORMAT_VERSION, "files": entries}, indent=2)
        files[manifest] = f"{text}\n".encode()
    assert sum(map(len, files.values())) < SIZE_LIMIT, "the goldens are too large"

    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)


if __name__ == "__main__":
    main()
