"""The peers' side of the rows that run an ONNX file."""

import mmap
import time
from collections.abc import Callable
from pathlib import Path

from bench.peers.compare.work import Arrays, Options, Work, seconds

# A function that runs a model, and one that gives its outputs by name.
Opened = tuple[Callable[[], object], Callable[[], Arrays]]


def graph_work(open_model: Callable[[Options, Arrays], Opened], options: Options, inputs: Arrays) -> Work:
    """Python, the library's import and the inputs count neither towards the start nor towards the model's memory."""
    python = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    begun = time.perf_counter()
    run, results = open_model(options, inputs)
    run()
    facts = {"python": python, "start": time.perf_counter() - begun}
    return Work(lambda: seconds(run), results, lambda: facts)
