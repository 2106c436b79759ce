"""What cuda-ptx refuses, catches and counts."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import HEADER, Emulated, KernelError, build, kernel
from translator.emit import translate
from translator.parse import PtxError

CONFORM = "conformance/tensor-conform"


def run(*command):
    return subprocess.run(command, text=True, capture_output=True, check=False)


def temporary_folder(test):
    folder = tempfile.TemporaryDirectory()
    test.addCleanup(folder.cleanup)
    return Path(folder.name)


class Refusals(unittest.TestCase):
    def test_what_is_not_known_is_an_error(self):
        for code, message in [
            ("tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [t, {%r1}]", "unknown instruction"),
            ("add.relu.s32 %r0, %r1, %r2", "unknown instruction or modifier: add.relu.s32"),
            ("prmt.b32.f4e %r0, %r1, %r2, %r3", "prmt.b32.f4e"),
            ("cvt.f32.s32 %r0, %r1", "cvt.f32.s32"),
            ("ld.global.mmio.u32 %r0, [%mine]", "ld.global.mmio.u32"),
            ("setp.ltu.s32 %p0, %r1, %r2", "unknown comparison .ltu"),
            ("setp.lt.s32 %p0, %r1, %r2, %p1", "fourth operand"),
            ("max.f32 %r0, %r1, %r2, %r3", "not known with 4 operands"),
            ("bar.sync 1, 64", "not known with 2 operands"),
            ("mov.u32 %r0, %clock", "unknown name %clock"),
            ("mov.u32 %r5, 0", "%r5 is not a register"),
            ("mov.u32 %r0, 010", "expected an integer"),
            ("add.f32 %r0, %r1, 1.5", "expected the bits of a float"),
            ("ld.global.v2.u32 %r0, [%mine]", "wrong number of elements"),
            ("{ .reg .b32 x; } mov.b32 x, 0", "x is not a register"),
            ("bra nowhere", "unknown label"),
            ("call vprintf, ()", "not a function that this module defines"),
            (".reg .b128 q", "unknown type .b128"),
            (".reg .v4 .b32 q", "unknown directive"),
        ]:
            with self.subTest(code), self.assertRaisesRegex(PtxError, message):
                translate(HEADER + kernel("k", code))
        for text in [
            ".address_size 32",
            ".target sm_80, map_f64_to_f32",
            ".alias a, b;",
            kernel("k", "ret", ".reqntid 32"),
        ]:
            with self.subTest(text), self.assertRaisesRegex(PtxError, "unknown directive"):
                translate(text)

    def test_line_information_changes_nothing(self):
        marked = (
            kernel("k", "\n.loc 1 2 3\nret") + '.file 1 "k.cu"\n.section .debug_str\n{\n.b8 0\n}'
        )
        self.assertEqual(translate(marked), translate(kernel("k", "ret")))

    def test_the_command_names_the_line_and_writes_nothing(self):
        source = temporary_folder(self) / "bad.ptx"
        source.write_text(HEADER + "/* a\nb */ .entry k()\n{\n  ret; // c\n  brkpt;\n}\n")
        result = run(sys.executable, "-B", "-m", "translator", source, source.with_suffix(".c"))
        self.assertEqual(result.returncode, 1)
        self.assertEqual(result.stderr, f"{source}:8: unknown instruction or modifier: brkpt\n")
        self.assertFalse(source.with_suffix(".c").exists())


TAKE_TURN = "atom.global.add.u64 %d0, [%data], 1; st.global.u64 [%mine+8], %d0"
KERNELS = {
    "turns": TAKE_TURN,
    "turns_after_barrier": "bar.sync 0; " + TAKE_TURN,
    "last_writer": "st.global.u32 [%data], %t",
    "misaligned": "ld.global.v2.u64 {%d0, %d1}, [%data+8]",
    "past_shared": "ld.shared.u8 %r0, [dynamic+5]",
    "skips_shuffle": "setp.ne.u32 %p0, %t, 5; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1",
    "outside_mask": "bar.warp.sync 1",
    "traps": "trap",
    "coalesced": "mad.wide.u32 %d1, %t, 16, %data; ld.global.v2.u64 {%d2, %d3}, [%d1];"
    "st.global.u8 [%data], %t",
    "scattered": "mad.wide.u32 %d1, %t, 32, %data; ld.u32 %r0, [%d1]",
    "loop": "mov.u32 %r0, 0; again: ld.global.u64 %d0, [%mine]; add.u32 %r0, %r0, 1;"
    "setp.lt.u32 %p0, %r0, 10; @%p0 bra again; @%p0 div.u32 %r0, %r0, %t;"
    "bra over; trap; over: ret",
}


class Kernels(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        kernels = "".join(kernel(*entry, ".maxntid 64, 2, 1") for entry in KERNELS.items())
        cls.module = Emulated(".extern .shared .align 16 .b8 dynamic[];" + kernels)
        cls.addClassCleanup(cls.module.close)

    def test_orders_are_shuffled_and_repeat(self):
        for name, shape in [
            ("turns", (100, 1)),
            ("turns", (1, 100)),
            ("turns_after_barrier", (1, 100)),
        ]:
            with self.subTest(name, shape=shape):
                first, again, other = (
                    self.module.run(name, [0] * 101, *shape, seed=seed)[1:] for seed in (1, 1, 2)
                )
                self.assertEqual(sorted(first), list(range(100)))
                self.assertEqual(first, again)
                self.assertNotEqual(first, other)
                self.assertTrue(30 < sum(map(int.__lt__, first, first[1:])) < 70, first)

    def test_every_block_of_a_large_grid_runs_once(self):
        turns = self.module.run("turns", [0] * 1301, blocks=1300)
        self.assertEqual(sorted(turns), list(range(1301)))

    def test_a_kernel_that_counts_on_an_order_is_caught(self):
        for shape in [(64, 1), (1, 64)]:
            winners = {self.module.run("last_writer", [0], *shape, seed=s)[0] for s in range(6)}
            self.assertGreater(len(winners), 3)

    def test_mistakes_fail_the_launch(self):
        for name, options, message in [
            ("misaligned", {}, "cudaErrorMisalignedAddress"),
            ("past_shared", {"shared": 5}, "outside shared memory"),
            ("skips_shuffle", {"threads": 32}, "not every thread reached"),
            ("outside_mask", {"threads": 2}, "not in the mask"),
            ("traps", {}, "trapped"),
            ("last_writer", {"threads": 129}, "beyond the kernel's bounds"),
            ("last_writer", {"seed": "-1"}, "CUDA_HOST_SEED"),
            ("absent", {}, "no PTX"),
        ]:
            with self.subTest(name), self.assertRaisesRegex(KernelError, message):
                self.module.run(name, [0] * 4, **options)
        self.module.run("past_shared", [0], shared=6)

    def assert_counts(self, name, **expected):
        self.module.run(name, [0] * 512, blocks=2, threads=64)
        self.assertEqual({key: self.module.counts.get(key) for key in expected}, expected)

    def test_instructions_are_counted(self):
        # Every test kernel starts with six instructions: a parameter, three moves and two others.
        self.assert_counts(
            "loop",
            instructions=128 * (6 + 1 + 40 + 3),
            parameter_instructions=128,
            moves=128 * 4,
            long_instructions=128,
        )

    def test_sectors_are_counted(self):
        self.assert_counts("coalesced", loads_of_128_bits=128, load_requests=4, load_sectors=64)
        self.assert_counts("coalesced", stores_of_8_bits=128, store_requests=4, store_sectors=4)
        self.assert_counts("scattered", load_bytes=512, load_requests=4, sector_bytes=128 * 32)
        self.assert_counts("loop", loads=1280, load_requests=40, load_sectors=320)
        self.assert_counts("turns", atomics=128, atomic_sectors=4, store_sectors=4 * 9)


class Port(unittest.TestCase):
    def test_the_suite_catches_wrong_ptx(self):
        cases = ["run", "tensor.divide.f32.*", "--tier", "smoke", "--in-process", "--port"]
        right = run(CONFORM, *cases, "cuda-ptx")
        self.assertEqual(right.returncode, 0, right.stdout)
        self.assertRegex(right.stdout, "cuda-ptx: .*not a GPU")

        ptx = Path("lib/gpu/elementwise.nvcc.ptx").read_text()
        port = temporary_folder(self) / "wrong.so"
        others = [
            o for o in shlex.split(os.environ["PTX_PORT"]) if not o.endswith("/elementwise.o")
        ]
        build(ptx.replace("div.rn.f32", "mul.rn.f32"), port, *others)
        wrong = run("env", "CUDA_HOST_SEED=7", CONFORM, *cases, port)
        self.assertIn("CUDA_HOST_SEED=7", wrong.stdout)
        self.assertEqual(wrong.returncode, 1, wrong.stdout + wrong.stderr)
        self.assertRegex(wrong.stdout, r"[1-9]\d* failed")

    def test_a_row_has_counts_and_no_time(self):
        rows = temporary_folder(self) / "rows"
        name = "drawn.max.f32.channels_last.2x8x16x16.k2.s2"
        result = run(CONFORM, "bench", name, "--port", "cuda-ptx", "--json", rows)
        self.assertRegex(result.stdout, "Counts, not times, of .* not a GPU")
        row = json.loads(rows.read_text())
        self.assertFalse([key for key in row if key.endswith("us")])
        counts = row["counts"]
        self.assertEqual((counts["store_bytes"], row["floor_bytes"]), (4096, 5 * 4096))
        self.assertGreaterEqual(counts["load_sectors"] * 32, 4 * 4096)
        self.assertAlmostEqual(
            row["ratios"]["instructions_per_byte"], counts["instructions"] / 20480
        )

    def test_the_target_is_checked(self):
        rows = temporary_folder(self) / "rows"
        for costs, status in [
            ([([3, 3], 8), ("global", 1), ([5, 1], 9), ([3, 3, 3], 9), ("adaptive", 9)], 0),
            ([([3, 3], 8.01)], 1),
            ([("global", 9), ([2], 1)], 1),
            ([([2, 2], 0)], 1),
            ([(None, 1)], 1),
        ]:
            records = (
                {"name": str(w), "window": w, "ratios": {"instructions_per_byte": c}}
                for w, c in costs
            )
            rows.write_text("\n".join(map(json.dumps, records)))
            result = run(sys.executable, Path(__file__).with_name("check_counts.py"), rows)
            self.assertEqual(result.returncode, status, costs)
            self.assertNotIn("Traceback", result.stderr)
