"""Says where a command's time goes, on all its threads, in parts that add up to the whole. It needs Linux's perf."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

PERIOD = 1e-4  # seconds of a running thread between two samples
WAITING = "waiting threads"

# A sample belongs to the first part whose pattern fits "source file:symbol".
PARTS = {
    "micro-kernel, dense": r"^kernels/gemm/.*(run_whole_tiles|run_tile|run_pass|add_rows)",
    "micro-kernel, skipping zeros": r"^kernels/sparse_gemm/.*add_block",
    "edge tiles": r"^kernels/gemm/tile_",
    "epilogues": r"^kernels/gemm/(epilogue|split)_",
    "packing": r"^kernels/(sparse_)?gemm/",
    "attention": r"^kernels/attention/",
    "convolution": r"^kernels/(conv|packed)/",
    "quantized products": r"^kernels/quantized/",
    "optimizer": r"^(kernels/optimizer|optim)/",
    "passes over activations": r"^kernels/[a-z_]+/",
    WAITING: r"^runtime/thread_pool|:.*(sched_yield|schedule|futex)",
    "autograd, ops and allocator": r"^(runtime|nn|kernels)/",
    "model, data and loop": r"^[a-z]+/",
    "system and C library": r"",
}
# Attention and convolution borrow these from the matrix product, so they count for the one that the thread was last in.
BORROWED = r"^kernels/gemm/(tile|pack)_"
BORROWERS = ("attention", "convolution")


@dataclass(frozen=True)
class Sample:
    thread: int
    time: float
    place: str  # source file:symbol


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def sources_of_symbols(build: Path) -> dict[str, str]:
    """Each function of the library, and the source of the first object that defines it."""
    objects = sorted((build / "CMakeFiles").glob("wick_*.dir/**/*.o"))
    if not objects:
        sys.exit(f"there are no objects of the library in {build}")
    found = re.findall(r"\.dir/(\S+)\.o:\w+ [tTW] (\S+)", output_of("nm", "-A", "--defined-only", *objects))
    return {symbol: source for source, symbol in reversed(found)}


def record(command: list[str], sources: dict[str, str]) -> list[Sample]:
    with tempfile.TemporaryDirectory() as folder:
        data = str(Path(folder, "perf.data"))
        perf = ["perf", "record", "--quiet", "-e", "cpu-clock", "-c", str(round(PERIOD * 1e9)), "-o", data, "--"]
        if status := subprocess.run([*perf, *command], check=False, stdout=sys.stderr).returncode:
            sys.exit(f"perf or the command ended with status {status}")
        lines = output_of("perf", "script", "-i", data, "--no-demangle", "-F", "tid,time,ip,sym")
    fields = re.findall(r"^\s*(\d+)\s+([\d.]+):\s+\w+ (\S+)", lines, re.MULTILINE)
    return [Sample(int(thread), float(time), f"{sources.get(name, '')}:{name}") for thread, time, name in fields]


def account(samples: Iterable[Sample]) -> Counter[str]:
    """The number of samples in each part."""
    counts: Counter[str] = Counter()
    last: dict[int, str] = {}
    for sample in samples:
        part = next(name for name, pattern in PARTS.items() if re.search(pattern, sample.place))
        if not re.search(BORROWED, sample.place):
            if sample.place.startswith("kernels/"):
                last[sample.thread] = part
        elif last.get(sample.thread) in BORROWERS:
            part = last[sample.thread]
        counts[part] += 1
    return counts


def table(samples: list[Sample]) -> str:
    """A thread that has no sample for a while is asleep, so it waits too."""
    seconds = max(sample.time for sample in samples) - min(sample.time for sample in samples) + PERIOD
    threads = len({sample.thread for sample in samples})
    counts = account(samples)
    counts[WAITING] += max(0, round(seconds * threads / PERIOD) - len(samples))
    rows = [*counts.most_common(), (f"all, on {threads} threads", counts.total())]
    return "\n".join(f"{name:30}{n / counts.total() * seconds:8.3f} s{n / counts.total():8.1%}" for name, n in rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.account", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/release"), help="default: %(default)s")
    parser.add_argument("command", nargs="+", help="after --, such as a run of wick train")
    args = parser.parse_args()
    if not shutil.which("perf"):
        parser.error("perf is not installed; Debian has it as linux-perf")
    samples = record(args.command, sources_of_symbols(args.build))
    # What comes before the first product and after the last update is no part of a step.
    products = [sample.time for sample in samples if re.match(r"kernels/(gemm|conv|quantized)/", sample.place)]
    updates = [sample.time for sample in samples if sample.place.startswith("kernels/optimizer/")]
    if not products:
        sys.exit(f"no sample is in a product of {args.build}: is the command from there, and not stripped?")
    first, last = min(products), max(updates or products)
    print(table([sample for sample in samples if first <= sample.time <= last]))


if __name__ == "__main__":
    main()
