"""Calls wick through interop-server. server/value.h describes the other half."""

import functools
import os
import struct
import subprocess
from pathlib import Path

import torch


class Refusal(Exception):
    """A wick::Error."""


class ServerFault(BaseException):
    """A crash, or a call that the server does not offer. It is no Exception, so that nothing takes it for a refusal."""


class Remote:
    """An object in the server. Its methods are those of the C++ class."""

    def __init__(self, number):
        self.number = number

    def __getattr__(self, name):
        return functools.partial(wick.call, "." + name, self)

    def __call__(self, *args, **options):
        return self.forward(*args, **options)

    def __getitem__(self, index):
        return self.index(index if isinstance(index, tuple) else [index])

    def __setitem__(self, index, values):
        self.index_put_(index if isinstance(index, tuple) else [index], values)

    def __add__(self, other):
        return wick.add(self, other)

    def __mul__(self, other):
        return wick.mul(self, other)


def head(kind, number=0):
    return struct.pack("=cd" if kind == b"r" else "=cq", kind, number)


class Server:
    """`wick.relu(x)` calls relu(). Keyword arguments become a last argument of options."""

    def __init__(self):
        self.process = None
        self.callbacks = []
        self.used = set()  # the overloads that have given a result, by their place in overloads()

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def call(self, name, *args, **options):
        self.send([name, *args, options] if options else [name, *args])
        while True:
            outcome, detail, result = self.receive()
            if outcome == "done":
                self.used.add(detail)
                return result
            if outcome == "refused":
                raise Refusal(detail)
            if outcome == "unknown":
                raise ServerFault(f"no overload of {name} takes {args} {options}")
            self.send(["return", self.callbacks[detail](*result)])

    def send(self, request):
        if self.process is None:
            program = Path(os.environ["WICK_BIN"]) / "interop-server"
            self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process.stdin.write(self.encode(request))
        self.process.stdin.flush()

    def encode(self, value):
        match value:
            case Remote():
                return head(b"o", value.number)
            case None:
                return head(b"n")
            case bool() | int() | float():
                return head({bool: b"b", int: b"i", float: b"r"}[type(value)], value)
            case str():
                return head(b"t", len(value.encode())) + value.encode()
            case bytes():
                return head(b"y", len(value)) + value
            case list() | tuple():
                return head(b"l", len(value)) + b"".join(map(self.encode, value))
            case dict():
                return head(b"d", 2 * len(value)) + b"".join(self.encode(x) for pair in value.items() for x in pair)
            case torch.dtype() | torch.memory_format():
                return self.encode(str(value).removeprefix("torch."))
            case slice():
                return self.encode(
                    {"start": value.start, "stop": value.stop, "step": 1 if value.step is None else value.step}
                )
        if value is Ellipsis:
            return self.encode("...")
        if not callable(value):
            raise ServerFault(f"cannot send {value!r}")
        self.callbacks.append(value)
        return head(b"c", len(self.callbacks) - 1)

    def receive(self):
        start = self.process.stdout.read(9)
        if len(start) < 9:
            status, self.process = self.process.wait(), None
            raise ServerFault(f"the server ended with status {status}")
        kind, number = struct.unpack("=cd" if start[:1] == b"r" else "=cq", start)
        if kind in b"ty":
            data = self.process.stdout.read(number)
            return data.decode() if kind == b"t" else data
        if kind in b"ld":
            items = [self.receive() for _ in range(number)]
            return items if kind == b"l" else dict(zip(items[::2], items[1::2], strict=True))
        return {b"n": None, b"b": bool(number), b"o": Remote(number)}.get(kind, number)


wick = Server()


def upload(tensor):
    """A copy with the same strides and offset."""
    block = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    return wick.upload(block.numpy().tobytes(), tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset())


def download(remote):
    """A copy with the same strides and requires_grad."""
    data, name, shape, strides, requires_grad = wick.download(remote)
    dtype = getattr(torch, name)
    block = torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return block.as_strided(shape, strides).requires_grad_(requires_grad)
