"""Install PyTorch and ONNX Runtime into a directory, as an environment with its own Python.

PyPI's Linux wheel of PyTorch is a CUDA build of several gigabytes, so that comes from conda-forge.
"""

import argparse
import asyncio
import subprocess
from pathlib import Path

import rattler

CONDA_PACKAGES = ("python >=3.12,<3.14", "numpy ==2.5.4", "pip")
PIP_PACKAGES = ("onnx==1.24.0", "onnxruntime==1.32.0", "safetensors==0.8.0", "ml_dtypes==0.5.4")


async def install_conda_packages(directory: Path, pytorch: str) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = [*CONDA_PACKAGES, f"pytorch =={pytorch}"]
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, directory, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pytorch", default="2.9.1 cpu_generic*", help="a version and a build")
    parser.add_argument("--also", nargs="*", default=[], help="more packages for pip")
    options = parser.parse_args()
    directory: Path = options.directory.resolve()
    asyncio.run(install_conda_packages(directory, options.pytorch))
    pip = [str(directory / "bin" / "python"), "-I", "-m", "pip"]
    subprocess.run(
        [*pip, "install", "-q", "--root-user-action=ignore", *PIP_PACKAGES, *options.also],
        check=True,
    )


if __name__ == "__main__":
    main()
