"""Trains the `base` TagTransformer on one rank and on several in turn, a thread each, and prints the speed-up."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.peers.training import BATCH_SIZE, Run, measure, ratios, spread


def train(args: argparse.Namespace, ranks: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        # The command needs a dev set. Evaluation is not timed, so a few lines will do.
        dev = Path(folder, "dev.tsv")
        dev.write_bytes(b"".join(args.data.read_bytes().splitlines(keepends=True)[:8]))
        options = {
            "--train": args.data,
            "--dev": dev,
            "--out": Path(folder, "run"),
            "--preset": "base",
            "--precision": "fp32",
            "--batch-size": BATCH_SIZE,
            "--max-steps": args.steps,
            "--threads": 1,
        }
        words = [str(word) for option in options.items() for word in option]
        launcher = [args.wick, "launch", "--nproc", str(ranks), "--"]
        return measure([*launcher, args.wick, "train", "inflection", "--json", *words], args.steps)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.ranks", description=__doc__)
    parser.add_argument("data", type=Path, help="lines of lemma, form and tags, separated by tabs")
    parser.add_argument("--ranks", type=int, default=2, help="to compare with one (default: 2)")
    parser.add_argument("--steps", type=int, default=20, help="training steps in each run (default: 20)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each job (default: 5)")
    parser.add_argument("--wick", default="build/release/bin/wick", help="the command (default: %(default)s)")
    args = parser.parse_args()
    if not args.data.is_file():
        parser.error(f"there is no file {args.data}")
    if min(args.steps, args.rounds, args.ranks - 1) < 1:
        parser.error("steps and rounds must be at least 1, and ranks at least 2")

    runs: dict[int, list[Run]] = {1: [], args.ranks: []}
    for number in range(1, args.rounds + 1):
        for ranks, measured in runs.items():
            measured.append(train(args, ranks))
            print(f"round {number}, {ranks} ranks: {measured[-1].rate:.0f} examples/s", file=sys.stderr)
    print(f"{args.data.name}: {args.steps} steps of {BATCH_SIZE}. Medians, with the lowest and the highest.\n")
    print(f"{'ranks':8}{'examples/s':26}speed-up")
    for ranks, measured in runs.items():
        print(f"{ranks:<8}{spread([run.rate for run in measured], 0):26}{ratios(measured, runs[1])}")


if __name__ == "__main__":
    main()
