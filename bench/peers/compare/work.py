"""The peers' end of the protocol that worker.cpp speaks for wick: a line of JSON answers each line of JSON."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

Options = dict[str, Any]
Arrays = dict[str, Any]


@dataclass(frozen=True)
class Work:
    run: Callable[[], float]  # does the work once, and gives the seconds that count
    results: Callable[[], Arrays]  # what the other side must agree with; it follows a run
    facts: Callable[[], dict[str, float]] = dict


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_seconds(work: Work, budget: float) -> float:
    """Of the runs that fit into the time, and at least of one."""
    times = [work.run()]
    spent = times[0]
    while spent < budget:
        times.append(work.run())
        spent += times[-1]
    return statistics.median(times)


def serve(works: Mapping[str, Callable[[Options, Arrays], Work]], version: Callable[[], str]) -> None:
    # What a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        message = json.loads(line)
        answer: Mapping[str, object] = {}
        match message["command"]:
            case "prepare":
                work = works[message["work"]](message["options"], load_file(message["options"]["inputs"]))
                answer = {"version": version()}
            case "time":
                answer = {"seconds": median_seconds(work, message["seconds"])}
            case "facts":
                answer = work.facts()
            case "results":
                results = {name: np.array(values, np.float32, order="C") for name, values in work.results().items()}
                save_file(results, message["path"])
            case unknown:
                sys.exit(f"unknown command: {unknown}")
        print(json.dumps(answer), file=answers, flush=True)
