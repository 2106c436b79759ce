"""Reads the golden files as a vendor would, with the safetensors package."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import torch

Problem = dict[str, Any]

TENSOR_KEYS = ("input", "grad_output", "indices", "expect", "expect_indices", "exact")


def read(directory: Path, part: str) -> list[Problem]:
    """The problems of one file, with tensors in place of their keys."""
    path = directory / f"{part}.safetensors"
    content = path.read_bytes()
    manifests = (json.loads(file.read_text()) for file in directory.glob("manifest*.json"))
    listed = next(m["files"][path.name] for m in manifests if path.name in m["files"])
    if listed != {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}:
        raise SystemExit(f"{path} does not match the manifest")
    with safetensors.safe_open(path, framework="pt") as file:
        return [
            problem | {key: file.get_tensor(problem[key]) for key in TENSOR_KEYS if key in problem}
            for problem in json.loads(file.metadata()["problems"])
        ]


def describe(problem: Problem) -> str:
    return json.dumps({key: value for key, value in problem.items() if key not in TENSOR_KEYS})


def input_planes(problem: Problem) -> torch.Tensor:
    """A pooling input in f64, repeated to its full shape. Zeros if the mode has no input."""
    shape = torch.Size([problem["planes"], *problem["input_size"]])
    run = problem.get("input", torch.zeros(1)).double().flatten()
    return run[torch.arange(shape.numel()) % len(run)].reshape(shape)
