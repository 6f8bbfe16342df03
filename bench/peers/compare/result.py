"""What was measured for a row, and the figures that follow from it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.peers.compare.row import Limit, Row, Side


@dataclass
class Timing:
    side: Side
    seconds: list[float] = field(default_factory=list)  # of each round, for the row's amount of work
    facts: dict[str, float] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Result:
    row: Row
    ours: Timing = field(default_factory=lambda: Timing(Side("wick", "wick")))
    peers: Sequence[Timing] = ()
    floors: Sequence[tuple[float, float]] = ()  # of each round: the seconds that the FMA and the read ceiling allow
    difference: float = 0
    failure: str = ""  # if there is one, there are no figures

    def ratios_to(self, peer: Timing) -> list[float]:
        """Taken within each round, since the machine's speed drifts from one to the next."""
        return [theirs / ours for ours, theirs in zip(self.ours.seconds, peer.seconds, strict=False)]

    @property
    def peer(self) -> Timing:
        """Of the settings that ran in every round, the one against which wick does worst."""
        finished = [peer for peer in self.peers if len(peer.seconds) == len(self.ours.seconds)]
        return min(finished, key=lambda peer: statistics.median(self.ratios_to(peer)))

    @property
    def ratios(self) -> list[float]:
        return self.ratios_to(self.peer)

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def share(self) -> tuple[float, str]:
        """Wick's share of the ceiling that binds the work, and that ceiling's name."""
        shares = [
            (
                statistics.median(floor[i] / ours for floor, ours in zip(self.floors, self.ours.seconds, strict=True)),
                name,
            )
            for i, name in enumerate(("FMA", "read"))
        ]
        return max(shares)

    def leanest(self, fact: str) -> Timing:
        return min(self.peers, key=lambda peer: peer.facts[fact])

    def memory(self, limit: Limit) -> float:
        least = self.leanest(limit.fact).facts[limit.fact] if limit.relative else 1
        return self.ours.facts[limit.fact] / least

    @property
    def is_fast_enough(self) -> bool:
        if self.failure:
            return False
        enough = self.row.enough_share
        return self.ratio >= (self.row.target or 0) or (enough is not None and self.share[0] >= enough)

    @property
    def is_met(self) -> bool:
        return self.is_fast_enough and all(self.memory(limit) <= limit.most for limit in self.row.limits)
