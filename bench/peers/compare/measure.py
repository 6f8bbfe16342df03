"""Measures one row: warms every side up, checks it, times them in alternating rounds, and checks again."""

import math
import statistics
import time
from pathlib import Path

from safetensors.numpy import load_file

from bench.peers.compare.process import COMMANDS, Worker, WorkerError
from bench.peers.compare.result import Result, Timing
from bench.peers.compare.row import Row, Side, Store
from bench.peers.compare.work import Arrays, Options

# A setting that takes this many times as long as the peer's best, in the first two rounds, is not timed further.
HOPELESS = 1.25


class MismatchError(Exception):
    pass


class Bench:
    def __init__(self, wick: Path, store: Store, threads: int, rounds: int) -> None:
        self.commands = {"wick": [str(wick)], **COMMANDS}
        self.store, self.threads, self.rounds = store, threads, rounds
        self.workers: dict[tuple[str, int], Worker] = {}
        self.meter = Worker(self.commands["wick"], threads)
        self.versions: dict[str, str] = {}

    def close(self) -> None:
        self.end_workers()
        self.meter.close()

    def end_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()

    def aim_meter(self, traffic: float) -> None:
        """The read ceiling is that of an array as large as the work's data, and so of the same level of cache."""
        self.meter.ask("prepare", work="ceiling", options={"threads": self.threads, "bytes": int(traffic)})

    def ceilings(self) -> dict[str, float]:
        """Of arithmetic, and of reading from main memory."""
        self.aim_meter(2**30)
        facts = self.meter.ask("facts")
        return {name: facts[name] for name in ("flops", "bytes")}

    def start(self, row: Row, number: int, side: Side, shared: Options) -> Worker:
        own = {name: v.format(**shared) if isinstance(v, str) else v for name, v in side.options.items()}
        options = {"threads": self.threads, "scratch": str(self.store.folder / f"scratch-{number}"), **shared, **own}
        key = (side.program, number)
        if key not in self.workers:
            keep_memory = side.program == "pytorch" and options.get("keep_memory", True)
            self.workers[key] = Worker(self.commands[side.program], options["threads"], keep_memory)
        version = self.workers[key].ask("prepare", work=row.work, options=options)["version"]
        self.versions[side.program] = max(self.versions.get(side.program, ""), version, key=len)
        return self.workers[key]

    def check(self, row: Row, sides: list[Side], workers: list[Worker], shared: Options, when: str) -> float:
        def results(worker: Worker) -> Arrays:
            path = self.store.folder / "results.safetensors"
            path.unlink(missing_ok=True)
            worker.ask("results", path=str(path))
            arrays: Arrays = load_file(path)
            return arrays

        ours, inputs = results(workers[0]), load_file(shared["inputs"])
        errors = [row.difference(ours, results(worker), inputs) for worker in workers[1:]]
        for side, error in zip(sides[1:], errors, strict=True):
            if not error <= row.tolerance:
                raise MismatchError(f"{when} timing, wick and {side.label} differ by {error:.2g} > {row.tolerance:g}")
        return max(errors)

    def measure(self, row: Row) -> Result:
        """A failure becomes part of the result, so that it does not cost the other rows."""
        try:
            return self.time(row)
        except (WorkerError, MismatchError) as error:
            self.end_workers()
            return Result(row, failure=str(error))

    def time(self, row: Row) -> Result:
        # Fresh processes make peak memory the row's own. A sweep reports none, and saves their start-up.
        is_sweep = row.section == "sweep"
        if not is_sweep:
            self.end_workers()
        burst = 0.02 if is_sweep else 0.15
        shared = row.prepare(self.store)
        sides = [row.ours, *row.peers]
        workers, starts = [], []
        times_start = any(limit.fact == "first" for limit in row.limits)
        for number, side in enumerate(sides):
            begun = time.perf_counter()
            workers.append(self.start(row, number, side, shared))
            if times_start:
                workers[-1].ask("time", seconds=0)
            starts.append({"first": time.perf_counter() - begun} if times_start else {})
        warm_up = [worker.ask("time", seconds=burst)["seconds"] for worker in workers]
        error = self.check(row, sides, workers, shared, "before")

        self.aim_meter(row.traffic)
        timings = [Timing(side) for side in sides]
        running = list(range(len(sides)))
        floors = []
        for number in range(self.rounds):
            ceilings = self.meter.ask("facts")
            floors.append((row.flops / ceilings["flops"], row.passes * row.traffic / ceilings["bytes"]))
            for i in running if number % 2 == 0 else reversed(running):
                if warm_up[i] < burst:  # the other side has had the caches, and the threads were asleep
                    workers[i].ask("time", seconds=burst / 10)
                timings[i].seconds.append(workers[i].ask("time", seconds=burst)["seconds"] / sides[i].scale)
            if number == 1:
                best = min(statistics.median(timings[i].seconds) for i in running[1:])
                running = [0, *(i for i in running[1:] if min(timings[i].seconds) <= HOPELESS * best)]

        for timing, worker, start in zip(timings, workers, starts, strict=True):
            resident = {} if is_sweep else {"resident": worker.peak_resident()}
            timing.facts = resident | start | worker.ask("facts")
            if not is_sweep:
                timing.facts["own"] = resident["resident"] - timing.facts.get("python", 0)
            loss = timing.facts.get("loss", 0)
            if loss is None or not math.isfinite(loss):
                raise MismatchError(f"the loss of {timing.side.label} is not finite")
        error = max(error, self.check(row, sides, workers, shared, "after"))
        if not is_sweep:
            self.end_workers()
        return Result(row, timings[0], timings[1:], floors, error)
