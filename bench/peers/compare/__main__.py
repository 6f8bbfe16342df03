"""Times wick beside PyTorch, ONNX Runtime and llama.cpp. A whole run rewrites the table and the chart in docs/."""

import argparse
import contextlib
import json
import os
import platform
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.peers.compare import report
from bench.peers.compare.kernel_rows import kernel_rows
from bench.peers.compare.measure import Bench
from bench.peers.compare.row import Row, Store
from bench.peers.compare.sweeps import sweep_rows

ROOT = Path(__file__).resolve().parents[3]
SECTIONS = ["model", "kernel", "scaling", "sweep"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--only", metavar="REGEX", default="", help="the rows whose names match; docs/ then stays as it is")
    add("--list", action="store_true", help="print the names of the rows, and run nothing")
    add("--shapes", action="store_true", help="print each shape of a sweep, and not only the worst")
    add("--rounds", metavar="N", type=int, default=5, help="turns that each side takes (default: 5)")
    add("--threads", metavar="N", type=int, default=len(os.sched_getaffinity(0)), help="default: all CPUs")
    add("--sweep-seed", metavar="N", type=int, default=0, help="chooses the sweeps' shapes (default: 0)")
    add("--build", metavar="DIR", type=Path, required=True, help="a build with WICK_BENCH=ON (default: build/compare)")
    add("--json", metavar="FILE", type=Path, help="where all figures go (default: compare.json in the build)")
    args = parser.parse_args()
    if min(args.rounds, args.threads) < 1:
        parser.error("rounds and threads must be at least 1")
    try:
        re.compile(args.only)
    except re.error as error:
        parser.error(f"--only is no regular expression: {error}")
    return args


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def main() -> None:
    args = parse_arguments()
    rows: list[Row] = [*kernel_rows(), *sweep_rows(args.sweep_seed)]
    rows = sorted((row for row in rows if re.search(args.only, row.name)), key=lambda row: SECTIONS.index(row.section))
    if not rows:
        sys.exit(f"scripts/compare: no row matches {args.only}; --list names them")
    if args.list:
        print("\n".join(row.name for row in rows))
        return

    results = []
    with tempfile.TemporaryDirectory(prefix="wick-compare-") as folder:
        store = Store(Path(folder), np.random.default_rng())
        worker = args.build / "bin/wick-compare-worker"
        with contextlib.closing(Bench(worker, store, args.threads, args.rounds)) as bench:
            ceilings = [bench.ceilings()]
            for number, row in enumerate(rows, 1):
                results.append(result := bench.measure(row))
                if args.shapes or row.section != "sweep" or not result.is_met:
                    print(report.line(result), flush=True)
                if number % 10 == 0 or number == len(rows):
                    ceilings.append(bench.ceilings())

    run: dict[str, Any] = {"cpu": cpu_name(), "threads": args.threads, "rounds": args.rounds, "ceilings": ceilings}
    run |= {"versions": bench.versions, "sweep_seed": args.sweep_seed, "notes": []}
    print("", *filter(None, [report.sweep_table(results), report.setting(run)]), sep="\n")
    (args.json or args.build / "compare.json").write_text(json.dumps(report.as_json(results, run), indent=1) + "\n")
    if any(result.failure for result in results):
        sys.exit("scripts/compare: some rows failed")


if __name__ == "__main__":
    main()
