"""Runs small kernels for the tests. `make check-ptx` sets the variables that this reads."""

import ctypes
import os
import shlex
import struct
import subprocess
import tempfile
from pathlib import Path

from translator.emit import translate

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def kernel(name, body, tuning=""):
    """%data is the buffer, %t the thread's place in the grid, and %mine its own 64-bit word."""
    return f"""
.visible .entry {name}(.param .u64 data, .param .align 16 .b8 squares[32]) {tuning}
{{
    .reg .pred %p<5>; .reg .b16 %h<5>; .reg .b32 %r<5>, %t; .reg .b64 %d<5>, %data, %mine;
    ld.param.u64 %data, [data];
    mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x;
    mad.lo.u32 %t, %r1, %r2, %r3;
    mad.wide.u32 %mine, %t, 8, %data;
    {body};
    ret;
}}
"""


def words_of(data):
    return list(struct.unpack(f"<{len(data) // 8}Q", data))


def bytes_of(words):
    return struct.pack(f"<{len(words)}Q", *(word % 2**64 for word in words))


def build(ptx, output, *others):
    source = output.with_suffix(".c")
    source.write_text(translate(ptx))
    compiled = output.with_suffix(".o")
    subprocess.run(
        [*shlex.split(os.environ["PTX_COMPILE"]), "-c", source, "-o", compiled], check=True
    )
    subprocess.run(
        [*shlex.split(os.environ["PTX_LINK"]), compiled, *others, "-o", output], check=True
    )


class KernelError(Exception):
    pass


class Emulated:
    def __init__(self, ptx):
        self.folder = tempfile.TemporaryDirectory()
        self.program = Path(self.folder.name, "program")
        build(HEADER + ptx, self.program, "tests/cuda_ptx/run_kernel.toolkit.o")

    def close(self):
        self.folder.cleanup()

    def run(self, name, words, blocks=1, threads=1, shared=0, seed=0):
        """Returns the buffer, and leaves the counts in self.counts."""
        result = subprocess.run(
            [self.program, name, str(blocks), str(threads), str(shared)],
            input=bytes_of(words),
            capture_output=True,
            env=os.environ | {"CUDA_HOST_SEED": str(seed)},
            check=False,
        )
        if result.returncode:
            raise KernelError(result.stderr.decode())
        self.counts = {k: int(v) for k, v in map(str.split, result.stderr.decode().splitlines())}
        return words_of(result.stdout)


class OnGpu:
    """The same through NVIDIA's driver, which shows whether the tests expect the right values."""

    def __init__(self, ptx):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.module = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", ctypes.byref(self.module), (HEADER + ptx).encode())

    def call(self, name, *arguments):
        if error := getattr(self.driver, name)(*arguments):
            raise KernelError(f"{name} returned {error}")

    def close(self):
        self.call("cuModuleUnload", self.module)

    def run(self, name, words, blocks=1, threads=1, shared=0):
        function, memory = ctypes.c_void_p(), ctypes.c_void_p()
        size = ctypes.c_size_t(8 * len(words))
        data = ctypes.create_string_buffer(bytes_of(words), size.value)
        squares = (ctypes.c_uint32 * 8)(*(i * i for i in range(8)))
        arguments = (ctypes.c_void_p * 2)(ctypes.addressof(memory), ctypes.addressof(squares))
        self.call("cuModuleGetFunction", ctypes.byref(function), self.module, name.encode())
        self.call("cuMemAlloc_v2", ctypes.byref(memory), size)
        self.call("cuMemcpyHtoD_v2", memory, data, size)
        self.call(
            "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, None, arguments, None
        )
        self.call("cuMemcpyDtoH_v2", data, memory, size)
        self.call("cuMemFree_v2", memory)
        return words_of(data.raw)


def load(ptx):
    """For valid PTX, which ptxas must accept too."""
    if os.environ.get("PTX_ON_GPU"):
        return OnGpu(ptx)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.ptx")
        source.write_text(HEADER + ptx)
        check = ["-arch=sm_80", "-Xptxas", "-O0", "-cubin", source, "-o", Path(folder, "cubin")]
        subprocess.run([*shlex.split(os.environ["NVCC"]), *check], check=True)
    return Emulated(ptx)
