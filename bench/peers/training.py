"""Trains with wick and PyTorch in turn on any device, each after a warm-up, and prints their speed and memory."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BATCH_SIZE = 128
PEER = "PyTorch fp32, sorted"


@dataclass(frozen=True)
class Run:
    report: dict[str, Any]
    peak_megabytes: float

    @property
    def rate(self) -> float:
        return float(self.report["examples_per_second"])


def measure(command: list[str], steps: int, environment: dict[str, str] | None = None) -> Run:
    """Runs a trainer that prints one JSON object, and checks that it did the work."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as process,
    ):
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    report = json.loads(output)
    if report["steps"] != steps or report["loss"] is None or not math.isfinite(report["loss"]):
        sys.exit(f"{' '.join(command)} did not train {steps} steps: {report}")
    return Run(report, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def run_wick(args: argparse.Namespace, precision: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        words = [args.data, folder, args.device, precision, args.threads, args.batch_size, args.warm_up, args.steps]
        return measure([args.wick, *map(str, words)], args.steps)


def run_pytorch(args: argparse.Namespace) -> Run:
    # Inherited settings could hold its libraries to fewer threads or to an older CPU's kernels.
    handicaps = ("OPENBLAS_", "MKL_", "OMP_", "GOMP_", "KMP_", "ONEDNN_", "DNNL_", "ATEN_CPU_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(handicaps)}
    environment["OMP_NUM_THREADS"] = str(args.threads)
    options = [f"--steps={args.steps}", f"--batch-size={args.batch_size}", f"--threads={args.threads}"]
    options += [f"--device={args.pytorch_device}", f"--warm-up={args.warm_up}"]
    command = [sys.executable, "-m", "bench.peers.train_inflection", str(args.data), *options]
    return measure(command, args.steps, environment)


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def ratios(runs: list[Run], baselines: list[Run]) -> str:
    """Taken within each round, since a machine's speed drifts from one round to the next."""
    return spread([run.rate / baseline.rate for run, baseline in zip(runs, baselines, strict=True)], 2)


def print_table(args: argparse.Namespace, runs: dict[str, list[Run]]) -> None:
    peer = runs[PEER][0].report
    place = f"{args.threads} threads" if args.device == "cpu" else args.device
    print(f"{args.data.name}: {args.steps} steps of {args.batch_size} on {place}, after {args.warm_up} to warm up")
    print(f"PyTorch {peer['version']} on {args.pytorch_device}")
    print(f"Medians of {args.rounds} rounds, with the lowest and the highest.\n")
    print(f"{'':22}{'examples/s':26}{'against PyTorch':24}peak resident MB")
    for name, measured in runs.items():
        rates = spread([run.rate for run in measured], 0)
        memory = spread([run.peak_megabytes for run in measured], 0)
        print(f"{name:22}{rates:26}{ratios(measured, runs[PEER]):24}{memory}")
    print(f"\nwick fp16 against wick fp32: {ratios(runs['wick fp16'], runs['wick fp32'])}")
    print(
        f"Tokens per example: {peer['tokens_per_example_in_file']:.1f} in the file, "
        f"{peer['tokens_per_example']:.1f} in PyTorch's batches, {peer['tokens_per_example_padded']:.1f} with padding"
    )


def main() -> None:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(prog="python -m bench.peers.training", description=__doc__)
    parser.add_argument("data", type=Path, help="lines of lemma, form and tags, separated by tabs")
    parser.add_argument("--steps", type=int, default=40, help="training steps in each run (default: 40)")
    parser.add_argument("--warm-up", type=int, default=3, help="steps before those, which are not timed (default: 3)")
    parser.add_argument("--batch-size", type=int, default=BATCH_SIZE, help="(default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each trainer (default: 3)")
    parser.add_argument("--threads", type=int, default=cpus, help="for both trainers (default: all CPUs)")
    parser.add_argument("--device", default="cpu", help="for both trainers (default: cpu)")
    parser.add_argument("--pytorch-device", help="another one for PyTorch")
    parser.add_argument("--wick", required=True, help="the program wick-train-bench")
    args = parser.parse_args()
    args.pytorch_device = args.pytorch_device or args.device
    if not args.data.is_file():
        parser.error(f"there is no file {args.data}")
    if min(args.steps, args.warm_up, args.batch_size, args.rounds, args.threads) < 1:
        parser.error("all numbers must be at least 1")

    runs: dict[str, list[Run]] = {"wick fp32": [], PEER: [], "wick fp16": []}
    for number in range(1, args.rounds + 1):
        for name, measured in runs.items():
            measured.append(run_pytorch(args) if name == PEER else run_wick(args, name.removeprefix("wick ")))
            print(f"round {number}, {name}: {measured[-1].rate:.0f} examples/s", file=sys.stderr)
    print_table(args, runs)


if __name__ == "__main__":
    main()
