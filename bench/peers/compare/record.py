"""A run as JSON: every round's time, from which the tables and the chart can be made again."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bench.peers.compare.result import Result, Timing
from bench.peers.compare.row import Limit, Row, Side, Store
from bench.peers.compare.work import Options

Run = dict[str, Any]  # the machine, the versions and the notes


def entry(result: Result) -> dict[str, Any]:
    row = result.row
    described = {"name": row.name, "title": row.title, "target": row.target, "met": result.is_met}
    if result.failure:
        return described | {"failure": result.failure}
    return described | {
        "ratio": result.ratio,
        "peer": result.peer.side.label,
        "difference": result.difference,
        "amount": row.amount,
        "winograd": row.winograd,
        "integers": row.integers,
        "enough_share": row.enough_share,
        "limits": [vars(limit) for limit in row.limits],
        "floors": result.floors,
        "sides": [
            {"program": timing.side.program, "label": timing.side.label, "seconds": timing.seconds, **timing.facts}
            for timing in (result.ours, *result.peers)
        ],
    }


def dumps(results: Sequence[Result], run: Run) -> str:
    """With a line for each row, so that grep finds all about it."""
    rows = ",\n".join(json.dumps(entry(result), allow_nan=False) for result in results)
    return f'{{"run": {json.dumps(run)},\n"rows": [\n{rows}\n]}}\n'


def cannot_run(_store: Store) -> Options:
    raise TypeError("a row from a record cannot be run")


def timing_of(side: dict[str, Any]) -> Timing:
    facts = {name: value for name, value in side.items() if name not in ("program", "label", "seconds")}
    return Timing(Side(side["program"], side["label"]), side["seconds"], facts)


def result_of(saved: dict[str, Any]) -> Result:
    row = Row(saved["name"], saved["title"], "", cannot_run, [], saved["target"])
    if "failure" in saved:
        return Result(row, failure=saved["failure"])
    limits = [Limit(**limit) for limit in saved["limits"]]
    row = replace(row, amount=saved["amount"], winograd=saved["winograd"], limits=limits)
    row = replace(row, integers=saved.get("integers", False), enough_share=saved.get("enough_share"))
    ours, *peers = map(timing_of, saved["sides"])
    return Result(row, ours, peers, saved["floors"], saved["difference"])


def loads(text: str) -> tuple[list[Result], Run]:
    try:
        saved = json.loads(text)
        return [result_of(row) for row in saved["rows"]], saved["run"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"it is no record of scripts/compare ({type(error).__name__}: {error})") from error
