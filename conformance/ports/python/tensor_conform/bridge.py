"""Loads a port's file, and makes a table of tensor/port.h from its class."""

from __future__ import annotations

import concurrent.futures
import ctypes
import importlib.util
import inspect
import io
import itertools
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from . import Addition, Port, Unsupported, abi
from .collectives import Communicator
from .kernels import run_elementwise, run_pool
from .peer import Job, Peer, copy_job, pool_job

MODULE = "tensor_conform_port"
# Every rank and peer gets an index of its own, which the port maps to its devices.
DEVICES = 1 << 20
# A poll sleeps so long for its call, which leaves the processor to the threads that do the work.
POLL_SECONDS = 0.001
PLUMBING = {"bridge.py", "kernels.py", "collectives.py", "arrays.py"}


class Bridge:
    """The entries. Each takes the call, and then its own parameters."""

    def __init__(self, kind: type[Port]) -> None:
        self.kind = kind
        self.ports: dict[int, Port] = {}  # By their index plus 1. They last until the first closes.
        self.handles: dict[int, Any] = {}
        self.numbers = itertools.count(1)
        self.opened = 0
        self.failures: dict[int, BaseException] = {}  # By thread, from a check to its entry.
        self.tracebacks: deque[tuple[bytes, str]] = deque(maxlen=256)

    def entry(self, name: str) -> abi.Pointer:
        """The method as a C function, which turns an exception into a status and a message."""
        method = getattr(self, name)

        def guarded(pointer: abi.Pointer, *arguments: object) -> int:
            call = pointer.contents
            try:
                method(call, *arguments)
            except BaseException as error:
                return self.explain(
                    error, call.message, checks="_check" in name or "prepare" in name
                )
            return abi.OK

        parameters = ctypes.POINTER(abi.Call), *(abi.PARAMETERS | abi.PEER_PARAMETERS)[name]
        return ctypes.CFUNCTYPE(ctypes.c_int32, *parameters)(guarded)

    def explain(self, error: BaseException, message: int, *, checks: bool) -> int:
        words = " ".join(str(error).split())
        if isinstance(error, Unsupported) and checks:
            abi.write_text(message, abi.MESSAGE_SIZE, words or "it gives no reason")
            return abi.ERR_UNSUPPORTED
        if isinstance(error, Unsupported):
            words += " (a collective must be refused in the group's check)"
        # The library puts words of its own before these, in a buffer of the same size.
        written = abi.write_text(
            message, abi.MESSAGE_SIZE - 128, f"{type(error).__name__}: {words}"
        )
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not is_plumbing(frame.filename)]
        self.tracebacks.appendleft((written, "".join(report.format()) if report.stack else ""))
        return abi.ERR_DEVICE

    def traceback(self, error: bytes, address: int, size: int) -> None:
        """If it is too long, its end is kept."""
        text = next((text for message, text in list(self.tracebacks) if message in error), "")
        lines = [line[:300] + "\n" for line in text.splitlines()]
        while len("".join(lines).encode(errors="replace")) >= size:
            del lines[0]
        abi.write_text(address, size, "".join(lines))

    def hold(self, value: object, handle: abi.Pointer) -> None:
        handle[0] = number = next(self.numbers)
        self.handles[number] = value

    def device_count(self, _: abi.Struct, count: abi.Pointer) -> None:
        count[0] = DEVICES

    def open(
        self,
        _: abi.Struct,
        index: int,
        options: abi.Pointer,
        count: int,
        info: abi.Pointer,
        device: abi.Pointer,
    ) -> None:
        if index + 1 not in self.ports:
            pairs = (
                {os.fsdecode(o.key): os.fsdecode(o.value) for o in options[:count]} if count else {}
            )
            self.ports[index + 1] = self.kind(pairs, index)
        device[0] = index + 1
        self.opened += 1
        info[0].flags = abi.HOST_MEMORY | abi.STRIDES
        description = ctypes.addressof(info[0]) + abi.Info.description.offset
        abi.write_text(description, abi.Info.description.size, self.ports[index + 1].description)

    def close(self, _: abi.Struct) -> None:
        self.opened -= 1
        try:
            while self.ports and not self.opened:
                self.ports.popitem()[1].close()
        except BaseException:
            die_of_exception()

    # A method may find out only by trying that it cannot do a request, and only a check can say so.
    # The library packs nothing for a port that takes strides, and calls the entry straight after
    # its check. So the check does the work, and leaves any failure for the entry to report.

    def attempt(
        self, run: Callable[[Port, Any], None], call: abi.Struct, request: abi.Pointer
    ) -> None:
        try:
            run(self.ports[call.device], request.contents)
        except Unsupported:
            raise
        except BaseException as error:
            self.failures[threading.get_ident()] = error

    def elementwise_check(self, call: abi.Struct, request: abi.Pointer) -> None:
        self.attempt(run_elementwise, call, request)

    def pool_check(self, call: abi.Struct, request: abi.Pointer) -> None:
        self.attempt(run_pool, call, request)

    def pool(self, _: abi.Struct, _request: abi.Pointer) -> None:
        if threading.get_ident() in self.failures:
            raise self.failures.pop(threading.get_ident())

    elementwise = pool

    def group_create(self, call: abi.Struct, setup: abi.Pointer, handle: abi.Pointer) -> None:
        self.hold(Communicator(self.ports[call.device], setup.contents), handle)

    def group_destroy(self, _: abi.Struct, handle: int) -> None:
        try:
            self.handles.pop(handle).group.close()
        except BaseException:
            die_of_exception()

    def collective_check(self, _: abi.Struct, handle: int, request: abi.Pointer) -> None:
        self.handles[handle].check(request.contents)

    def collective_start(
        self, _: abi.Struct, handle: int, request: abi.Pointer, operation: abi.Pointer
    ) -> None:
        self.hold(self.handles[handle].start(request.contents), operation)

    def collective_poll(
        self, _: abi.Struct, _handle: int, operation: int, done: abi.Pointer
    ) -> None:
        done[0] = bool(concurrent.futures.wait([self.handles[operation]], POLL_SECONDS).done)
        if done[0]:
            self.handles.pop(operation).result()

    # The entries of a peer.

    def prepare(self, call: abi.Struct, request: abi.Pointer, handle: abi.Pointer) -> None:
        self.hold(pool_job(self.ports[call.device], request.contents), handle)

    def prepare_copy(self, call: abi.Struct, request: abi.Pointer, handle: abi.Pointer) -> None:
        self.hold(copy_job(self.ports[call.device], request.contents), handle)

    def run(self, call: int, handle: int) -> int:
        """This is timed, so it goes without the other entries' wrapping."""
        job: Job = self.handles[handle]
        try:
            job.returned = None  # So that the call can use that memory again.
            job.returned = job.way()
        except BaseException as error:
            return self.explain(error, abi.Call.from_address(call).message, checks=False)
        return abi.OK

    def report(self, _: abi.Struct, handle: int, code: abi.Pointer) -> None:
        self.handles[handle].report(code.contents)

    def release(self, _: abi.Struct, handle: int) -> None:
        del self.handles[handle]

    def peer_table(self, profile: bytes | None) -> abi.Pointer:
        entries = {name: self.entry(name) for name in abi.PEER_PARAMETERS}
        entries["run"] = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 2)(self.run)
        alive.append(entries)
        addresses = {name: ctypes.cast(entry, ctypes.c_void_p) for name, entry in entries.items()}
        return ctypes.pointer(abi.Peer(profile=profile, **addresses))


def die_of_exception() -> None:
    """For an entry that has no status. The runner reports the exit as a crash."""
    traceback.print_exc()
    os._exit(1)


def is_plumbing(file: str) -> bool:
    path = Path(file)
    return (path.parent.name == __package__ and path.name in PLUMBING) or "concurrent" in path.parts


def port_class(path: Path) -> type[Port]:
    """The one subclass of Port that the file defines, besides its bases."""
    spec = importlib.util.spec_from_file_location(MODULE, path)
    assert spec and spec.loader
    sys.path.append(str(path.parent))
    sys.modules[MODULE] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [c for _, c in inspect.getmembers(module, inspect.isclass) if c.__module__ == MODULE]
    ports = {c for c in classes if issubclass(c, Port) and not c.__subclasses__()}
    if len(ports) != 1:
        raise TypeError(f"it must define one subclass of tensor_conform.Port, and has {len(ports)}")
    return ports.pop()


alive: list[object] = []  # What the runner has pointers to.


def load(file: str) -> int:
    """The address of the file's python_port."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    path = Path(file).resolve()
    kind = port_class(path)
    if kind.tensors not in ("numpy", "dlpack") or kind.strides not in (
        "any",
        "nonnegative",
        "dense",
    ):
        raise ValueError("tensors is numpy or dlpack, and strides is any, nonnegative or dense")
    if not set(kind.opts_in) <= set(get_args(Addition)):
        raise ValueError(f"opts_in is a tuple of any of: {', '.join(get_args(Addition))}")
    bridge = Bridge(kind)
    table = abi.Table(ctypes.sizeof(abi.Table), 1, 1, os.fsencode(kind.name or path.stem))
    for name in abi.PARAMETERS:
        if hasattr(kind, "group") or not name.startswith(("group", "collective")):
            alive.append(entry := bridge.entry(name))
            setattr(table, name, ctypes.cast(entry, ctypes.c_void_p))
    beside = path.parent / kind.profile
    profile = os.fsencode(beside if beside.is_file() else kind.profile) or None
    peer = bridge.peer_table(profile) if issubclass(kind, Peer) else None
    alive.append(port := abi.PythonPort(table, profile, abi.Traceback(bridge.traceback), peer))
    return ctypes.addressof(port)
