"""ONNX Runtime's pooling and tensor operations, on any execution provider."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tensor_conform import Pool, Tensor
from tensor_conform.arrays import STORAGE, DLPackTensor, WrongShape
from tensor_conform.source_port import SourcePort, require

CPU = "CPUExecutionProvider"
TYPES = {"float32": "float", "float64": "double"}
TYPES |= {"float8_e4m3fn": "float8e4m3fn", "float8_e5m2": "float8e5m2"}
OPERATORS = {"max": "MaxPool", "avg": "AveragePool", "lp": "LpPool"}
HEADER = '<ir_version: 10, opset_import: ["" : {}]>\n'

SETUP = """import numpy as np
import onnx.parser
import onnxruntime as ort

def session_of(text):
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
{restriction}    model = onnx.parser.parse_model(text).SerializeToString()
    return ort.InferenceSession(model, options, {providers!r}, enable_fallback=False)
"""
# Otherwise the CPU would do, unnoticed, whatever the provider cannot.
RESTRICTION = '    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")\n'


def opset_for(r: Pool) -> int:
    """Providers lag behind the newest operator set. Set 19 has dilated averages. Set 22 has
    bfloat16 and quantised int16, and drops a window that would start in the padding at the end."""
    axes = zip(r.input_size, r.output_size, r.stride, r.pad_begin, strict=True)
    drops = r.ceil_mode and any(out * step >= size + pad for size, out, step, pad in axes)
    return 22 if drops or r.dtype in ("bfloat16", "int16") else 19


def attributes(r: Pool) -> str:
    found: dict[str, object] = {}
    if r.window == "fixed":
        found = {"kernel_shape": list(r.kernel), "strides": list(r.stride)}
        if max(r.dilation) > 1:
            found["dilations"] = list(r.dilation)
        if r.padding.startswith("same"):
            found["auto_pad"] = f'"{r.padding.upper()}"'
        elif any(r.pad_begin + r.pad_end):
            found["pads"] = list(r.pad_begin + r.pad_end)
        if r.ceil_mode:
            found["ceil_mode"] = 1
        if r.mode == "avg" and r.include_pad:
            found["count_include_pad"] = 1
    if r.mode == "lp":
        found["p"] = int(r.p)
    return f"<{', '.join(f'{key} = {value}' for key, value in found.items())}>" if found else ""


def pooling_nodes(r: Pool, x: str, y: str) -> list[str]:
    """An integer average is a float one between a pair of quantising operators. For 8-bit types,
    ONNX Runtime fuses the three into QLinearAveragePool."""
    op = "Global" * (r.window == "global") + OPERATORS[r.mode] + attributes(r)
    if r.mode == "max" or "float" in r.dtype:
        return [f"{y} = {op}({x})"]
    return [
        f"x_scale = Constant<value = float {{{r.rescale!r}}}>()",
        f"x_zero = Constant<value = {r.dtype} {{{r.zero_point}}}>()",
        "y_scale = Constant<value = float {1}>()",
        f"y_zero = Constant<value = {r.dtype} {{{r.output_zero_point}}}>()",
        f"real = DequantizeLinear({x}, x_scale, x_zero)",
        f"mean = {op}(real)",
        f"{y} = QuantizeLinear(mean, y_scale, y_zero)",
    ]


def type_number(dtype: str) -> int:
    return int(getattr(onnx.TensorProto, TYPES.get(dtype, dtype).upper()))


def running(inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> str:
    """A script's lines for running `model`. A session's run() has only NumPy's own types."""
    if not any(t.dtype in STORAGE for t in (inputs | outputs).values()):
        feeds = ", ".join(f'"{name}": {name}' for name in inputs)
        return f"[{', '.join(outputs)}] = session_of(model).run(None, {{{feeds}}})"
    lines = ["session = session_of(model)", "binding = session.io_binding()"]
    for side, tensors in (("input", inputs), ("output", outputs)):
        for name, t in tensors.items():
            memory = f"{type_number(t.dtype)}, {name}.shape, {name}.ctypes.data"
            lines.append(f'binding.bind_{side}("{name}", "cpu", 0, {memory})')
    return "\n".join([*lines, "session.run_with_iobinding(binding)"])


def channels_last(tensor: Tensor) -> DLPackTensor:
    return DLPackTensor(np.moveaxis(tensor.array, 1, -1), tensor.dtype)


def plane_starts(tensor: Tensor, size: tuple[int, ...]) -> Tensor:
    """ONNX's indices count through the whole tensor, and the suite's through one plane."""
    planes = np.arange(tensor.shape[0] * tensor.shape[1]) * math.prod(size)
    return planes.reshape(tensor.shape[:2] + (1,) * len(size))


class OnnxRuntime(SourcePort):
    name = "onnxruntime"
    profile = "onnx"
    strides = "dense"
    option_names = "provider, provider.OPTION"
    refusal = re.compile(
        r"NOT_IMPLEMENTED|Type Error: Type '.*' of input parameter|fallback to CPU EP has been"
        r"|Pad should be smaller than kernel"
    )

    def __init__(self, options: dict[str, str], index: int) -> None:
        super().__init__(options, index)
        provider = options.pop("provider", CPU)
        own = [key for key in options if key.startswith("provider.")]
        settings = {key.removeprefix("provider."): options.pop(key) for key in own}
        self.refuse_rest(options)
        available = onnxruntime.get_available_providers()
        wanted = (provider.lower(), f"{provider}ExecutionProvider".lower())
        found = [name for name in available if name.lower() in wanted]
        if not found:
            raise ValueError(f"provider {provider} is not one of: {', '.join(available)}")
        self.provider = found[0]
        self.description = f"ONNX Runtime {onnxruntime.__version__} on {self.provider}"
        self.setup = SETUP.format(
            restriction=RESTRICTION * (self.provider != CPU),
            providers=[(self.provider, settings) if settings else self.provider],
        )
        self.names: dict[str, Any] = {}
        self.execute(self.setup, self.names)
        self.session = functools.lru_cache(maxsize=16)(self.new_session)

    def new_session(self, model: str) -> onnxruntime.InferenceSession:
        names = {**self.names, "model": model}
        self.execute("session = session_of(model)", names)
        if self.provider not in names["session"].get_providers():
            raise RuntimeError(f"{self.provider} did not start")
        return names["session"]

    def run(
        self,
        part: str,
        nodes: list[str],
        inputs: dict[str, Tensor],
        outputs: dict[str, Tensor],
        opset: int = 19,
    ) -> None:
        """Runs a graph on the suite's own buffers."""

        def declare(tensors: dict[str, Tensor], *, sized: bool) -> str:
            return ", ".join(
                f"{TYPES.get(t.dtype, t.dtype)}"
                f"[{', '.join(str(n) if sized else '?' for n in t.shape)}] {name}"
                for name, t in tensors.items()
            )

        model = HEADER.format(opset)
        model += f"case ({declare(inputs, sized=True)}) => ({declare(outputs, sized=False)}) {{\n"
        model += "".join(f"    {node}\n" for node in nodes) + "}"
        source = f'model = """\n{model}\n"""\n{running(inputs, outputs)}'
        self.record(part, source, {**inputs, **outputs})

        session = self.session(model)
        binding = session.io_binding()
        for bind, tensors in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, t in tensors.items():
                bind(name, "cpu", 0, type_number(t.dtype), t.shape, t.array.ctypes.data)
        names = {"session": session, "binding": binding}
        try:
            self.execute("session.run_with_iobinding(binding)", names)
        except RuntimeError:
            # The result may not fit the buffer. A run that allocates it shows whether that is so.
            binding.clear_binding_outputs()
            for name in outputs:
                binding.bind_output(name)
            self.execute("session.run_with_iobinding(binding)", names)
            for result, own in zip(binding.get_outputs(), outputs.values(), strict=True):
                if tuple(result.shape()) != own.shape:
                    raise WrongShape(result.shape(), own.shape) from None
            raise

    def pool(self, r: Pool) -> None:
        require(r.window != "adaptive", "ONNX has no adaptive windows")
        require(r.mode != "sum" and not r.divisor, "ONNX has no sums and no divisors")
        require(r.mode != "lp" or r.p.is_integer(), "ONNX's p is a whole number")
        require(r.dtype != "int32", "ONNX does not pool int32")
        is_endless = self.provider == CPU and math.prod(r.kernel) >= 2**31
        require(not is_endless, "the CPU provider would spend hours on a huge window's padding")
        if r.indices is not None and r.window == "global":
            r.window = "fixed"
        inputs, outputs = {"x": r.input}, {"y": r.output}
        if r.indices is not None:
            outputs["indices"] = r.indices
        if not r.channels_last:
            nodes = pooling_nodes(r, "x", ", ".join(outputs))
        else:
            rank = len(r.kernel)
            forth, back = [0, rank + 1, *range(1, rank + 1)], [0, *range(2, rank + 2), 1]
            nodes = [f"x_first = Transpose<perm = {forth}>(x)"]
            nodes += pooling_nodes(r, "x_first", ", ".join(f"{name}_first" for name in outputs))
            nodes += [f"{name} = Transpose<perm = {back}>({name}_first)" for name in outputs]
            inputs, outputs = (
                {name: channels_last(t) for name, t in side.items()} for side in (inputs, outputs)
            )
        self.run("pool", nodes, inputs, outputs, opset_for(r))
        if r.indices is not None:
            r.indices.array -= plane_starts(r.indices, r.input_size)

    def unpool(self, r: Pool) -> None:
        require(not r.channels_last, "MaxUnpool takes channels first")
        sizes = zip(r.input_size, r.output_size, strict=True)
        kernel = [output - given + 1 for given, output in sizes]
        require(min(kernel) > 0, "MaxUnpool cannot shrink an axis")
        found = DLPackTensor(r.indices.array + plane_starts(r.indices, r.output_size), "int64")
        node = f"y = MaxUnpool<kernel_shape = {kernel}, strides = {[1] * len(kernel)}>(x, found)"
        self.run("pool", [node], {"x": r.input, "found": found}, {"y": r.output}, opset_for(r))

    def copy(self, output: Tensor, source: Tensor) -> None:
        # By default, a cast to an 8-bit float saturates.
        given = f"to = {type_number(output.dtype)}" + ", saturate = 0" * ("float8" in output.dtype)
        self.run("tensor", [f"y = Cast<{given}>(x)"], {"x": source}, {"y": output})

    def apply(self, op: str, output: Tensor, operand: float) -> None:
        require(output.dtype not in STORAGE, f"NumPy cannot make a {output.dtype} operand")
        if "int" in output.dtype:
            limits = np.iinfo(output.dtype)
            require(limits.min <= operand <= limits.max, "the operand must fit the tensor's type")
        with np.errstate(over="ignore"):
            value = np.array([operand]).astype(output.dtype)
        require(
            output.dtype != "float16" or value.item() == operand, "the operand must be a float16"
        )
        inputs = {"x": output.array.copy(), "operand": value}
        tensors = {name: DLPackTensor(array, output.dtype) for name, array in inputs.items()}
        self.run("tensor", [f"y = {op}(x, operand)"], tensors, {"y": output})

    def divide(self, output: Tensor, divisor: int) -> None:
        self.apply("Div", output, divisor)

    def scale(self, output: Tensor, factor: float) -> None:
        self.apply("Mul", output, factor)
