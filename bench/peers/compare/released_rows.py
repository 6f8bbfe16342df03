"""The training rows again, against an earlier wick. It is a second measure, as a peer's speed varies by CPU."""

from collections.abc import Iterable
from dataclasses import replace

from bench.peers.compare.row import Row, Side

TARGETS = {"model/tagtransformer/fp32": 1.33, "model/resnet18/training": 1.1, "model/gpt2/lora": 1.15}
RELEASED = Side("released", "the released wick")


def released_rows(rows: Iterable[Row]) -> list[Row]:
    return [
        replace(row, name=f"{row.name}/released", peers=[RELEASED], target=TARGETS[row.name], limits=())
        for row in rows
        if row.name in TARGETS
    ]
