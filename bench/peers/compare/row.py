"""What a row of the comparison is: one work, who does it in which settings, and what wick must reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from bench.peers.compare.work import Arrays, Options

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Side:
    """A program in one setting."""

    program: str  # a key of process.COMMANDS, or "wick"
    label: str
    options: Options = field(default_factory=dict)
    scale: float = 1  # how many times the row's amount of work it does in a run


def with_both_mallocs(label: str) -> list[Side]:
    """PyTorch trains faster when malloc keeps what is freed, and in less memory when it does not."""
    return [Side("pytorch", label, {"keep_memory": False}), Side("pytorch", f"{label}, tuned malloc")]


@dataclass(frozen=True)
class Limit:
    """The most memory or time that wick may take: in bytes, or as a multiple of the least that the peer takes."""

    # "resident"; "own", which is that less what a peer's Python had before it opened the model;
    # "first", the seconds from the start of the process to its first result; or one that the workers
    # report: "tensors", "activations", or "start", the seconds from opening the model to its first result
    fact: str
    most: float
    relative: bool = True


@dataclass(frozen=True)
class Store:
    """Where a run keeps its inputs, and the generator that they come from."""

    folder: Path
    random: Any

    def normal(self, shape: Shape, deviation: float = 1) -> Any:  # noqa: ANN401
        return self.random.standard_normal(shape, np.float32) * np.float32(deviation)

    def save(self, arrays: Arrays, name: str = "inputs") -> str:
        path = self.folder / f"{name}.safetensors"
        path.unlink(missing_ok=True)
        save_file(arrays, path)
        return str(path)


def difference(ours: Arrays, theirs: Arrays, _inputs: Arrays) -> float:
    """The largest error in any result, as a share of that result's largest value. NaN if they cannot be compared."""
    if not ours or {name: a.shape for name, a in ours.items()} != {name: a.shape for name, a in theirs.items()}:
        return float("nan")
    return float(np.max([np.abs(ours[name] - b).max() / max(np.abs(b).max(), 1e-30) for name, b in theirs.items()]))


@dataclass(frozen=True)
class Row:
    name: str  # what --only matches; the part before the first slash is its section
    title: str
    work: str  # the workers' name for it
    prepare: Callable[[Store], Options]  # writes fresh inputs, and gives the options that all sides share
    peers: Sequence[Side]  # the fastest counts; the first is the peer's plain setting
    target: float | None = None
    enough_share: float | None = None  # of the ceiling, which meets the target too
    ours: Side = Side("wick", "wick")
    flops: float = 0  # of one run, by the direct algorithm
    traffic: float = 0  # the bytes that one pass over its data touches
    passes: int = 1  # how many of those a run makes
    amount: tuple[float, str] | None = None  # what a run gets through, such as (64, "tokens"); else its time is shown
    winograd: bool = False  # whether wick may do less arithmetic than `flops`
    integers: bool = False  # whether it does that with integer dot products, which outrun the FMA
    limits: Sequence[Limit] = ()
    tolerance: float = 1e-4
    difference: Callable[[Arrays, Arrays, Arrays], float] = difference

    @property
    def section(self) -> str:
        return self.name.partition("/")[0]


def joined(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))
