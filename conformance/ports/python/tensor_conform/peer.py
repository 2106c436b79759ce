"""A library in Python as a peer of `tensor-conform bench --vs FILE.py`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from . import Port, Tensor, Unsupported, abi
from .arrays import Operands
from .kernels import method_of, pool_request, whole_view

# Calls that each do the whole of a request, by their names.
Ways = dict[str, Callable[[], Any]]

TRIALS = 5
TRIAL_SECONDS = 0.003  # A way is not tried again once it has had so long.


class Peer(Port):
    """Its `pool`, `pool_backward`, `unpool` and `copy` take a port's arguments, but return Ways.
    Each way is tried, and the fastest is checked and timed."""

    def is_refusal(self, error: Exception) -> bool:
        """Whether a way that has raised this is one that the library lacks."""
        return isinstance(error, Unsupported | NotImplementedError)

    def results(self, returned: Tensor, _outputs: list[Tensor]) -> Tensor:
        """Turns what a way has returned into what a port's method would. This is not timed."""
        return returned


def least_time(peer: Peer, way: Callable[[], Any]) -> float:
    times: list[float] = []
    while (
        len(times) < TRIALS and sum(times[1:]) < TRIAL_SECONDS and sum(times) < 10 * TRIAL_SECONDS
    ):
        start = time.perf_counter()
        try:
            way()
        except Exception as error:
            if peer.is_refusal(error):
                return math.inf
            raise
        times.append(time.perf_counter() - start)
    return min(times)


class Job:
    def __init__(self, operands: Operands, ways: Ways) -> None:
        assert isinstance(operands.port, Peer)
        self.peer = operands.port
        times = {name: least_time(self.peer, way) for name, way in ways.items()}
        if min(times.values(), default=math.inf) == math.inf:
            raise Unsupported("it has no way to do this")
        self.name = min(times, key=times.__getitem__)
        self.operands, self.way = operands, ways[self.name]
        self.returned: Tensor = None

    def report(self, code: abi.Struct) -> None:
        outputs = [given for _, given in self.operands.outputs]
        self.operands.take(self.peer.results(self.returned, outputs))
        code.implementation = self.name.encode()[: abi.PeerCode.implementation.size - 1]
        code.writes_indices = True


def pool_job(peer: Port, c: abi.Struct) -> Job:
    r, operands = pool_request(peer, c)
    if r.grad_input is not None:
        del operands.outputs[0]  # A gradient's request has the forward pass's output too.
    return Job(operands, method_of(peer, abi.PASSES[c.pass_])(r))


def copy_job(peer: Port, c: abi.Struct) -> Job:
    operands = Operands(peer)
    output = operands.give(whole_view(c.output), written=True)
    return Job(operands, method_of(peer, "copy")(output, operands.give(whole_view(c.input))))
