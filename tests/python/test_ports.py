"""Ports in Python, as a user writes them, and the built-in port of ONNX Runtime."""

import json
import re
import shutil
import sys
import textwrap

import ml_dtypes
import numpy as np
from support import CONFORM, SOURCE, RunnerTest

TEMPLATE = SOURCE / "conformance/ports/template.py"
AVERAGES = "pool.avg.f32.*.valid.*"

sys.path.append(str(SOURCE / "conformance/ports/python"))


def average(dtype, result, **options):
    call = {"op": "pool", "mode": "avg", "dtype": dtype, "kernel": 2}
    return {**call, "input": [[[2, 4]]], "expect": [[[result]]], **options}


# Each name starts with what a port must opt in to.
ADDITIONS = {
    "nothing": average("i8", 3, zero_point=1, output_zero_point=1),
    "float8.e4m3": average("f8e4m3", 3),
    "float8.e5m2": average("f8e5m2", 3),
    "int16_pooling": average("i16", 3),
    "rescale.scale": average("i8", 9, zero_point=1, rescale=4),
    "rescale.zero_point": average("u8", 7, zero_point=1, output_zero_point=5),
}
HALVING = """
    def pool(self, r):
        mean = r.input.astype("float64").mean(2, keepdims=True)
        return ((mean - r.zero_point) * r.rescale + r.output_zero_point).astype(r.output.dtype)
"""
PEER = """
import time
import numpy as np
from tensor_conform.peer import Peer

class NumPy(Peer):
    def pool(self, r):
        return {"idle": lambda: time.sleep(0.2), "max": lambda: r.input.max(2, keepdims=True)}

    def copy(self, output, source):
        return {"copyto": lambda: np.copyto(output, source)}
"""


class Ports(RunnerTest):
    def subclass(self, body):
        """Writes mine.py, which is the template with these members added."""
        text = f"{TEMPLATE.read_text()}\n\nclass Mine(Template):\n"
        text += textwrap.indent(textwrap.dedent(body), "    ")
        (self.here / "mine.py").write_text(text + "\n")
        return "--port", "mine.py"

    def test_a_port_of_release_1_1_runs(self):
        port = "--port", SOURCE / "tests/compat/1.1/port.py", "--edition", "1.1"
        run = self.run_suite(*port, "pool.avg.i16.*", "tensor.fill.*")
        passed = [case["name"] for case in run.cases if case.get("reached_port")]
        self.assertEqual(run.failures, [])
        self.assertTrue(any("rescale" in name for name in passed), passed)
        self.assertTrue(any("fill" in name for name in passed), passed)

    def test_the_template_passes_the_smoke_tier(self):
        run = self.run_suite("--port", TEMPLATE)
        self.assertEqual((run.failed, run.verdict), (0, "pass"))
        self.assertGreater(run.reached_port, 50)
        self.assertFalse((self.here / "tensor-conform.log").exists())

    def test_the_guide_works_as_written(self):
        blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/porting.md").read_text(), re.S)
        lines = [line for block in blocks for line in block.splitlines() if "mine.py" in line]
        self.assertGreater(len(lines), 3)
        for line in lines:
            self.command("sh", "-c", line)

    def test_a_wrong_value_is_diagnosed(self):
        wrong = TEMPLATE.read_text().replace("max(spatial)", "max(spatial, initial=0)")
        (self.here / "mine.py").write_text(wrong)
        run = self.run_suite("pool.max.f32.*", "--port", "mine.py", status=1)
        self.assertEqual([finding["id"] for finding in run.findings], ["max-from-zero"])

    def test_an_exception_fails_its_case_with_a_traceback(self):
        port = self.subclass("""
            def pool(self, r):
                super().pool(r)
                if r.channels_last:
                    raise KeyError("<no kernel>")
        """)
        run = self.run_suite(AVERAGES, *port, status=1)
        self.assertTrue(all(".channels_last." in case["name"] for case in run.failures))
        self.assertGreater(run.reached_port, 0)
        self.assertEqual(len(run.findings), 1)
        self.assertRegex(run.text, r'mine.py", line \d+, in pool\n +raise KeyError\("<no kernel>')

    def test_exits_and_crashes_fail_only_their_cases(self):
        for ending, status in (("sys.exit(0)", "fail"), ("os._exit(0)", "crash")):
            port = self.subclass(f"""
                def pool(self, r):
                    import os, sys
                    super().pool(r)
                    if r.input.ndim == 5:
                        {ending}
            """)
            run = self.run_suite(AVERAGES, *port, status=1)
            self.assertEqual({case["status"] for case in run.failures}, {status})
            self.assertTrue(run.finished and run.reached_port)

    def test_a_thread_that_is_left_running_does_not_hold_up_the_run(self):
        port = self.subclass("""
            import threading
            threading.Thread(target=threading.Event().wait).start()
        """)
        self.command("timeout", "100", CONFORM, "run", AVERAGES, "--tier", "smoke", *port)

    def test_a_returned_array_is_judged_as_it_is(self):
        for result, words in (
            ("right", None),
            ("right[..., None]", "the result has the wrong shape: "),
            ("right.astype('float64')", "is of type float64, and should be float32"),
            ("None", "left unwritten"),
        ):
            port = self.subclass(f"""
                def pool(self, r):
                    r.output = right = np.empty_like(r.output)
                    super().pool(r)
                    return {result}
            """)
            run = self.run_suite(AVERAGES, *port, status=int(bool(words)))
            self.assertEqual(run.reached_port == 0, bool(words))
            for case in run.failures:
                self.assertIn(words, case["message"])

    def test_guards_catch_a_stray_write(self):
        port = self.subclass("""
            def pool(self, r):
                super().pool(r)
                if r.output.flags.c_contiguous:
                    np.lib.stride_tricks.as_strided(r.output.ravel(), [2], [-4])[1] = 1
        """)
        run = self.run_suite("pool.avg.f32.channels_first.*aligned*", *port, status=1)
        self.assertEqual([finding["id"] for finding in run.findings], ["memory.bounds"])

    def test_dlpack_and_dense_tensors(self):
        port = self.subclass("""
            tensors, strides = "dlpack", "dense"

            def pool(self, r):
                r.input, r.output = np.from_dlpack(r.input), r.output.array
                dense = np.moveaxis(r.input, 1, -1) if r.channels_last else r.input
                assert dense.flags.c_contiguous
                super().pool(r)
        """)
        self.assertGreater(self.run_suite("pool.avg.f32.*", *port).reached_port, 20)

    def test_tensor_operations_on_every_type(self):
        port = self.subclass("""
            opts_in = ("float8",)

            def fill(self, output, value):
                output[...] = value
        """)
        run = self.run_suite("tensor.fill.*", *port)
        self.assertEqual(run.skipped, 0)
        self.assertIn("bf16", {case["dtype"] for case in run.cases if case["reached_port"]})

    def run_additions(self, port):
        """Gives the record of each case in ADDITIONS, by its name."""
        cases = [{"name": name, **case} for name, case in ADDITIONS.items()]
        (self.here / "cases.json").write_text(json.dumps(cases))
        return {case["name"]: case for case in self.run_suite(*port, "--cases", "cases.json").cases}

    def test_a_port_gets_only_the_additions_that_it_opts_in_to(self):
        for opts_in in ((), ("float8",), ("int16_pooling",), ("rescale",)):
            records = self.run_additions(self.subclass(f"{HALVING}    opts_in = {opts_in}"))
            for name, record in records.items():
                needed = name.split(".")[0]
                if needed in (*opts_in, "nothing"):
                    self.assertTrue(record["reached_port"], record)
                else:
                    self.assertIn(f'its opts_in does not have "{needed}"', record["message"])
        port = self.subclass('opts_in = "float8"')
        self.assertIn("opts_in is a tuple of", self.command(CONFORM, "run", *port, status=2))

    def test_only_float8_arrays_need_ml_dtypes(self):
        records = self.run_additions(
            self.subclass(f"""{HALVING}
    __import__("sys").modules["ml_dtypes"] = None
    opts_in = "float8", "int16_pooling", "rescale"
""")
        )
        for name, record in records.items():
            self.assertEqual("package ml_dtypes" in record.get("message", ""), "float8" in name)

    def test_float8_is_decoded_as_ml_dtypes_does(self):
        from tensor_conform.arrays import values_of

        bits = np.arange(256, dtype="uint8")
        for dtype in ("float8_e4m3fn", "float8_e5m2"):
            theirs = bits.view(getattr(ml_dtypes, dtype)).astype("float32")
            self.assertEqual(str(values_of(bits, dtype).tolist()), str(theirs.tolist()))

    def test_a_peer_is_checked_and_timed_by_its_fastest_way(self):
        rows = "drawn.copy.u8.f32.3x8x8.order1x2x0", "drawn.max.f32.channels_last.2x5x8.global"
        refused = "drawn.unpool.f32.channels_last.1x1x4.k2"
        bench = CONFORM, "bench", *rows, refused, "--quick", "--vs", "peer.py", "--json", "rows"
        (self.here / "peer.py").write_text(PEER)
        self.command(*bench)
        records = map(json.loads, (self.here / "rows").read_text().splitlines())
        ways = [[peer["implementation"] for peer in r["peers"].values()] for r in records]
        self.assertEqual(ways, [["copyto"], ["max"], []])
        tables = self.command(sys.executable, SOURCE / "scripts/plot_pooling.py", "rows", "a.svg")
        self.assertIn("| forward, global, channels last | ", tables)

        (self.here / "peer.py").write_text(PEER.replace(".max(", ".min("))
        self.assertIn("dropped: peer.py gives ", self.command(*bench))
        shutil.copy(TEMPLATE, self.here / "peer.py")
        self.assertIn("peer.py is not a peer", self.command(*bench, status=2))

    def test_a_launcher_that_changes_the_path_does_not_change_the_interpreter(self):
        (self.here / "python3").write_text("#!/bin/sh\nexit 9\n")
        (self.here / "python3").chmod(0o755)
        (self.here / "launch").write_text(f'shift 2; PATH="{self.here}:$PATH" exec "$@"')
        run = self.run_suite(AVERAGES, "--port", TEMPLATE, "--launcher", "sh launch")
        self.assertTrue(run.cases)

    def test_prints_go_to_the_log_and_the_interpreter_starts_once_a_launch(self):
        port = self.subclass("""
            def __init__(self, options, index):
                print("opened with", options)

            def pool(self, r):
                __import__("os").write(2, b"chatter")
                super().pool(r)
        """)
        run = self.run_suite(AVERAGES, *port, "--port-option", "a=b c")
        log = (self.here / "tensor-conform.log").read_text()
        # One launch describes the port, and one runs the cases.
        self.assertEqual(log.count("opened with {'a': 'b c'}"), 2)
        self.assertIn("chatter", log)
        self.assertNotIn("chatter", run.text)
        self.assertIn("tensor-conform.log", run.text)

    def test_a_port_chooses_its_profile_and_the_user_overrides_it(self):
        port = self.subclass('profile = "mine.profile"')
        (self.here / "mine.profile").write_text("pool.max.nan = ignored\n")
        self.run_suite("pool.max.f32.*", *port, status=1)
        self.run_suite("pool.max.f32.*", *port, "--profile", "none")

    def test_plain_powers_excuse_only_the_gradients_that_they_spoil(self):
        port = self.subclass("""
            def pool_backward(self, r):
                return np.where((r.input == 0) | (r.input > 9), np.float32("nan"), r.input)
        """)
        (self.here / "plain.profile").write_text("pool.lp.powers = plain\n")
        call = {"op": "pool", "mode": "lp_backward", "dtype": "f32", "kernel": 2}
        rows = {
            "beside-nan": ([0, "nan"], [0, "nan"]),
            "beside-one": ([0, 1], [0, 1]),
            "idle-and-huge": ([1, 1e-30, 3e38], [1, 1e-30, 0]),
            "idle-and-small": ([1, 1e-30, 10], [1, 1e-30, 0]),
        }
        cases = [
            {**call, "name": name, "input": [[x]], "grad_output": [[[1]]], "expect": [[dx]]}
            for name, (x, dx) in rows.items()
        ]
        (self.here / "cases.json").write_text(json.dumps(cases))
        for profile, failing in (("none", list(rows)), ("plain.profile", list(rows)[1::2])):
            run = self.run_suite(*port, "--cases", "cases.json", "--profile", profile, status=1)
            self.assertEqual([case["name"] for case in run.failures], failing)

    def test_a_port_that_cannot_load_names_the_cause(self):
        (self.here / "broken.py").write_text("import no_such_package\n")
        (self.here / "empty.py").write_text("")
        for words, cause in (
            (["broken.py"], "No module named 'no_such_package'"),
            (["empty.py"], "one subclass of tensor_conform.Port, and has 0"),
            (["absent.py"], "absent.py"),
            ([TEMPLATE, "--python", "no/python"], "cannot run no/python"),
            ([TEMPLATE, "--port-option", "a=b"], "takes no option a"),
            (["onnxruntime", "--port-option", "provider=Abacus"], "Abacus is not one of: "),
        ):
            said = self.command(CONFORM, "run", AVERAGES, "--port", *words, status=2)
            self.assertIn(cause, said)

    def test_blocking_collectives(self):
        if not self.command(CONFORM, "list", "coll.*", "--tier", "smoke", status=None).count(
            ".r2."
        ):
            self.skipTest("this build has no MPI")
        shutil.copy(SOURCE / "tests/python/gathering_port.py", self.here)
        selection = "coll.*.i32.*", "coll.barrier.*", "--ranks", "3", "--max-bytes", "4K"
        port = "--port", "gathering_port.py", "--python", sys.executable
        run = self.run_suite(*selection, "--exclude", "*.calls*", *port, tier="standard")
        reached = {case["operation"] for case in run.cases if case["reached_port"]}
        self.assertEqual(len(reached), 11, reached)


class OnnxRuntime(RunnerTest):
    def test_its_profile_leaves_only_defects(self):
        run = self.run_suite("pool.max.f32.*", "tensor.copy.*", "--port", "onnxruntime", status=1)
        self.assertEqual(run.header["port"]["profile"], "onnx")
        for case in run.failures:
            self.assertRegex(case["name"], r"\.same|minus-infinity|to_f8e|f8e.*to_bool")
        bare = self.run_suite(
            "pool.max.f32.*", "--port", "onnxruntime", "--profile", "none", status=1
        )
        self.assertIn("nan-dropped", [finding["id"] for finding in bare.findings])

    def test_it_requantises_and_casts_without_saturating(self):
        cast = {"op": "copy", "dtype": "f32", "to": "f8e4m3", "input": [17, 1000]}
        cases = [{"name": name, **case} for name, case in ADDITIONS.items()]
        cases.append({"name": "cast", **cast, "expect": [16, "nan"]})
        (self.here / "cases.json").write_text(json.dumps(cases))
        run = self.run_suite("--port", "onnxruntime", "--cases", "cases.json")
        left = [case["name"] for case in run.cases if not case["reached_port"]]
        self.assertEqual(left, ["float8.e4m3", "float8.e5m2"])

    def test_only_a_plain_refusal_is_a_skip(self):
        for words, status in (("NOT_IMPLEMENTED", 2), ("CUDA error: NOT_IMPLEMENTED", 1)):
            plugin = f"def fail(*_, **__):\n    raise RuntimeError({words!r})\n"
            plugin += "import onnxruntime\nonnxruntime.InferenceSession = fail\n"
            (self.here / "plugin.py").write_text(plugin)
            port = "--port", "onnxruntime", "--port-option", "import=plugin"
            run = "run", AVERAGES, "--tier", "smoke", "--no-rerun", *port
            self.assertIn(words, self.command("env", "PYTHONPATH=.", CONFORM, *run, status=status))

    def test_scripts_show_a_value_a_shape_an_error_and_a_crash(self):
        words = {
            "pool.max.f32.channels_last.2x2x32.k2.pad1_1.seeded.aligned.fast-path": "not -inf",
            "pool.max.f32.channels_first.1x1x5.same-with-dilation": "the shape is",
            "pool.avg.u8.channels_last.3x22x2.k2.s4.d2.same_lower.special.strided": "dilations",
            "tensor.copy.f32.1093.to_f8e4m3.within.aligned": "448.0, not nan",
            "tensor.divide.i64.263.by-1.aligned": "",
        }
        for name, errors in self.export_scripts(list(words), "--port", "onnxruntime").items():
            self.assertIn(words[name], errors)
