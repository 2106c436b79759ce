"""Pooling and conversions in ONNX Runtime. Pooling runs in f32, unless it requantises."""

import math
from collections.abc import Iterator, Sequence

import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper

from .compare import Comparison, planes_in_range, planes_without, rounding_error
from .files import Problem, input_planes
from .torch_elementwise import conversion_is_defined, source_of
from .torch_pool import near_a_half, requantises, unrounded
from .window import Window, window_of

OPSET = 21
IR_VERSION = 10
CONTRIB = "com.microsoft"
OPERATORS = {"max": "MaxPool", "avg": "AveragePool", "lp": "LpPool"}
TYPES = {
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
    torch.int8: TensorProto.INT8,
    torch.uint8: TensorProto.UINT8,
    torch.int16: TensorProto.INT16,
    torch.uint16: TensorProto.UINT16,
    torch.int32: TensorProto.INT32,
    torch.uint32: TensorProto.UINT32,
    torch.int64: TensorProto.INT64,
    torch.uint64: TensorProto.UINT64,
    torch.bool: TensorProto.BOOL,
}


def _run(nodes: Sequence[onnx.NodeProto], x: torch.Tensor) -> list[torch.Tensor]:
    """The outputs of the last node. The input is a constant, since NumPy cannot carry bf16."""
    content = x.contiguous().view(torch.uint8).numpy().tobytes()
    constant = helper.make_tensor("x", TYPES[x.dtype], x.shape, content, raw=True)
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    graph = helper.make_graph(nodes, "golden", [], outputs, [constant])
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    # NumPy has two names for u64, and PyTorch knows only one.
    return [torch.from_numpy(y.view(y.dtype.name)) for y in session.run(None, {})]


def _can_express(problem: Problem, window: Window) -> bool:
    if problem["mode"] not in OPERATORS or problem["dtype"] in ("f64", "i32"):
        return False
    if {"output_size", "divisor"} & problem.keys() or problem.get("p", 2) % 1 or window.is_huge:
        return False
    if problem["mode"] == "avg" and "exact" not in problem:
        return False
    pads = zip(window.begin + window.end, window.kernel * 2, strict=True)
    return all(pad < k for pad, k in pads)


def _pool_node(problem: Problem, window: Window, outputs: list[str]) -> onnx.NodeProto:
    mode = problem["mode"]
    attributes: dict[str, object] = {"p": problem.get("p", 2)} if mode == "lp" else {}
    if "global" in problem and mode != "max":
        return helper.make_node(f"Global{OPERATORS[mode]}", ["x"], outputs, **attributes)
    attributes |= {"kernel_shape": window.kernel, "strides": window.stride}
    attributes |= {"dilations": window.dilation, "ceil_mode": int(window.ceil)}
    if mode == "avg":
        attributes["count_include_pad"] = int(problem.get("include_pad", False))
    # Its own SAME ignores dilation and fails on a negative total, so those are spelled out.
    same = isinstance(problem.get("padding"), str)
    if same and not window.is_dilated and min(window.raw_total) >= 0:
        attributes["auto_pad"] = problem["padding"].upper()
    else:
        attributes["pads"] = window.begin + window.end
    return helper.make_node(OPERATORS[mode], ["x"], outputs, **attributes)


def _requantised(problem: Problem, window: Window) -> Iterator[Comparison]:
    """QLinearAveragePool has 8 bits and a limited range of scales, and counts overhang."""
    golden, rescale = problem["expect"], problem.get("rescale", 1)
    if golden.element_size() > 1 or "divisor" in problem or window.ceil or not 1e-3 < rescale < 256:
        return
    zero_point = problem.get("zero_point", 0)
    constants = {
        "x_scale": (TensorProto.FLOAT, rescale),
        "x_zero": (TYPES[golden.dtype], zero_point),
        "y_scale": (TensorProto.FLOAT, 1),
        "y_zero": (TYPES[golden.dtype], problem.get("output_zero_point", zero_point)),
    }
    nodes = [
        helper.make_node("Constant", [], [name], value=helper.make_tensor(name, kind, [], [value]))
        for name, (kind, value) in constants.items()
    ]
    attributes = {
        "kernel_shape": window.kernel,
        "strides": window.stride,
        "pads": window.begin + window.end,
        "count_include_pad": int(problem.get("include_pad", False)),
    }
    inputs = ["x", *constants]
    nodes.append(
        helper.make_node("QLinearAveragePool", inputs, ["y"], domain=CONTRIB, **attributes)
    )
    x = input_planes(problem)
    peer = _run(nodes, x.to(golden.dtype).unsqueeze(0))[0][0]
    # Either neighbour passes near a half, by the bound of docs/spec.md.
    sizes = unrounded(problem, window, (x - zero_point).abs() + zero_point)
    roundings = 6 + min(math.prod(window.kernel) - 1, 256)
    distance = 2**-24 * (roundings * sizes + abs(constants["y_zero"][1]))
    either = near_a_half(unrounded(problem, window, x), distance)
    yield Comparison(golden.double(), peer.double(), tolerance=either.double())


def pool_comparisons(problem: Problem) -> Iterator[Comparison]:
    window = window_of(problem)
    if requantises(problem):
        yield from _requantised(problem, window)
        return
    if not _can_express(problem, window):
        return
    x = input_planes(problem)
    batch = x.float().unsqueeze(0)
    if problem["mode"] == "max":
        values, indices = _run([_pool_node(problem, window, ["y", "indices"])], batch)
        # It passes over NaN.
        defined = planes_without(x.isnan())
        yield Comparison(problem["expect"].float(), values[0], defined)
        yield Comparison(problem["expect_indices"], indices[0] % x[0].numel(), defined)
        return
    nodes = [_pool_node(problem, window, ["y"])]
    peer, magnitude = (_run(nodes, values)[0][0] for values in (batch, batch.abs()))
    p = problem.get("p", 2) if problem["mode"] == "lp" else None
    # A root multiplies the error in 1 / p by the result's logarithm, which is below 90.
    roundings = math.prod(window.kernel) + (90 if p else 1)
    tolerance = rounding_error(roundings, magnitude, torch.float32)
    yield Comparison(problem["exact"], peer, planes_in_range(x, torch.float32, p), tolerance)


def tensor_comparisons(problem: Problem) -> Iterator[Comparison]:
    if problem["op"] != "copy":
        return
    source, golden = source_of(problem), problem["expect"]
    nodes = [helper.make_node("Cast", ["x"], ["y"], to=TYPES[golden.dtype])]
    if golden.dtype == torch.bfloat16:
        nodes.append(helper.make_node("Cast", ["y"], ["wide"], to=TensorProto.FLOAT))
    peer = _run(nodes, source)[0].to(golden.dtype)
    yield Comparison(golden, peer, conversion_is_defined(source, golden.dtype))
