"""Times wick beside PyTorch and other runtimes. A whole run rewrites the table and the chart in docs/."""

import argparse
import contextlib
import os
import platform
import re
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.peers.compare import chart, record, report
from bench.peers.compare.encoder_rows import encoder_rows
from bench.peers.compare.gguf_rows import gguf_rows
from bench.peers.compare.graph_rows import graph_rows
from bench.peers.compare.inflection_rows import inflection_rows
from bench.peers.compare.kernel_rows import kernel_rows
from bench.peers.compare.measure import Bench
from bench.peers.compare.model_rows import model_rows
from bench.peers.compare.released_rows import released_rows
from bench.peers.compare.result import Result
from bench.peers.compare.row import Row, Store
from bench.peers.compare.sweeps import sweep_rows

DOCS = Path(__file__).resolve().parents[3] / "docs"
WORKER = "bin/wick-compare-worker"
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
    data = os.environ.get("WICK_COMPARE_DATA") or None
    add("--compile", action="store_true", help="try torch.compile on the training rows too, which takes minutes")
    add("--data", metavar="FILE", type=Path, default=data, help="the TagTransformer's (default: $WICK_COMPARE_DATA)")
    add("--build", metavar="DIR", type=Path, required=True, help="a build with WICK_BENCH=ON (default: build/compare)")
    add("--released", metavar="DIR", type=Path, help="such a build of the last release, to time training against")
    add("--json", metavar="FILE", type=Path, help="where all figures go (default: compare.json in the build)")
    add("--report", metavar="FILE", type=Path, help="rewrite docs/ from the figures of a whole run, and run nothing")
    args = parser.parse_args()
    if min(args.rounds, args.threads) < 1:
        parser.error("rounds and threads must be at least 1")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent} for --json")
    if args.released and not (args.released / WORKER).is_file():
        parser.error(f"there is no {WORKER} in {args.released} for --released")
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


def training_rows(args: argparse.Namespace, notes: list[str]) -> list[Row]:
    data = args.data
    if data is None:
        notes.append("The TagTransformer's rows were skipped: they need a training set, which `--data` names.")
        return []
    if args.threads < 2:
        notes.append("Two threads against one was skipped: it needs `--threads` of 2 or more.")
    try:
        return inflection_rows(data, data.stem.partition("-")[0].capitalize(), args.threads)
    except (OSError, ValueError) as error:
        sys.exit(f"scripts/compare: cannot use {data}: {error}")


def with_compiled_peer(row: Row) -> Row:
    last = row.peers[-1]
    if row.work not in ("inflection", "resnet_training", "lora") or last.program != "pytorch":
        return row
    compiled = replace(last, label=f"{last.label}, compiled", options=last.options | {"compile": True})
    return replace(row, peers=[*row.peers, compiled])


def chosen_rows(args: argparse.Namespace, notes: list[str]) -> list[Row]:
    rows = [*training_rows(args, notes), *model_rows(), *graph_rows(), *gguf_rows(), *encoder_rows()]
    if args.released:
        rows += released_rows(rows)
    else:
        notes.append("The rows against the released wick were skipped: they need `--released`.")
    rows += [*kernel_rows(), *sweep_rows(args.sweep_seed)]
    for note in notes:
        print(note, file=sys.stderr)
    rows = sorted((row for row in rows if re.search(args.only, row.name)), key=lambda row: SECTIONS.index(row.section))
    if not rows:
        sys.exit(f"scripts/compare: no row matches {args.only}; --list names them")
    return [with_compiled_peer(row) for row in rows] if args.compile else rows


def measure_all(args: argparse.Namespace, rows: list[Row]) -> tuple[list[Result], record.Run]:
    results = []
    with tempfile.TemporaryDirectory(prefix="wick-compare-") as folder:
        store = Store(Path(folder), np.random.default_rng())
        with contextlib.closing(Bench(args.build / WORKER, store, args.threads, args.rounds)) as bench:
            if args.released:
                bench.commands["released"] = [str(args.released / WORKER)]
            ceilings = [bench.ceilings()]
            for number, row in enumerate(rows, 1):
                start = time.monotonic()
                results.append(result := bench.measure(row))
                if args.shapes or row.section != "sweep" or not result.is_met:
                    print(f"{report.line(result)} | took {time.monotonic() - start:.0f} s", flush=True)
                if number % 10 == 0 or number == len(rows):
                    ceilings.append(bench.ceilings())
    run = {"cpu": cpu_name(), "threads": args.threads, "rounds": args.rounds, "ceilings": ceilings}
    return results, run | {"versions": bench.versions, "sweep_seed": args.sweep_seed, "only": args.only}


def write_docs(path: Path) -> None:
    """From the record, so that the docs hold nothing that the figures beside them lack."""
    page = DOCS / "comparison.md"
    try:
        results, run = record.loads(path.read_text())
        if run["only"]:
            raise ValueError(f"it has only the rows that match {run['only']}")
        page.write_text(report.replace_between_markers(page.read_text("utf-8"), report.markdown(results, run)), "utf-8")
        page.with_suffix(".svg").write_text(chart.svg(results, run), "utf-8")
        page.with_suffix(".json").write_text(record.dumps(results, run))
    except (OSError, ValueError) as error:
        sys.exit(f"scripts/compare: cannot rewrite {page} from {path}: {error}")
    print(f"Rewrote {page}, its chart and its figures.")


def main() -> None:
    args = parse_arguments()
    if args.report:
        write_docs(args.report)
        return
    notes: list[str] = []
    rows = chosen_rows(args, notes)
    if args.list:
        print("\n".join(row.name for row in rows))
        return

    results, run = measure_all(args, rows)
    if not args.compile:
        notes.append("`torch.compile` was not tried on the training rows in this run.")
    run["notes"] = notes
    path = args.json or args.build / "compare.json"
    path.write_text(record.dumps(results, run))
    print("", *filter(None, [report.graph_mean(results), report.sweep_table(results), report.setting(run)]), sep="\n")
    if not args.only:
        write_docs(path)
    if any(result.failure for result in results):
        sys.exit("scripts/compare: some rows failed")


if __name__ == "__main__":
    main()
