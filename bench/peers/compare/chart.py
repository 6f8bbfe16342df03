"""Draws wick's ratio to each other runtime as an SVG picture."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from bench.peers.compare import report
from bench.peers.compare.record import Run
from bench.peers.compare.result import Result
from bench.peers.compare.sweeps import FAMILIES, MEAN_TARGET

WIDTH, MARGIN, LINE = 980, 20, 21
PEER, PLOT, PLOT_END, RATIO, CEILING = 335, 440, 720, 780, 858  # where the columns are

# The picture has a background of its own, so it stays legible where a page's theme is not the browser's.
STYLE = """
text { font: 12px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.page { fill: #fff } .quiet { fill: #59636e } .head { font-weight: 600 } .title { font-size: 17px; font-weight: 600 }
.faster { fill: #54aeff } .slower { fill: #fb8f44 } .grid { stroke: #d1d9e0 } .ink { stroke: #1f2328; fill: none }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .quiet { fill: #9198a1 }
  .faster { fill: #1f6feb } .slower { fill: #bd561d } .grid { stroke: #3d444d } .ink { stroke: #f0f6fc }
}
"""


@dataclass(frozen=True)
class Bar:
    title: str
    peer: str = ""
    ratios: tuple[float, float, float] | None = None  # the lowest, the one that counts, the highest; none if it failed
    target: float | None = None
    ceiling: str = ""
    memory: str = ""


def row_bar(result: Result) -> Bar:
    title = result.row.title.replace("forward and backward", "with backward")
    if result.failure:
        return Bar(title)
    ratios = (min(result.ratios), result.ratio, max(result.ratios))
    share = f"{result.share[0]:.0%}{'*' if result.row.winograd else ''}"
    peer = result.peer.side.label.partition(",")[0]
    return Bar(title, peer, ratios, result.row.target, share, report.resident(result))


def sweep_bar(title: str, results: Sequence[Result]) -> Bar:
    title = f"{title.replace('forward and backward', 'with backward')}, {len(results)} shapes"
    if any(result.failure for result in results):
        return Bar(title)
    ratios = [result.ratio for result in results]
    return Bar(title, "PyTorch", (min(ratios), report.geometric_mean(results), max(ratios)), MEAN_TARGET)


def groups_of(results: Sequence[Result]) -> dict[str, list[Bar]]:
    """The rows that set wick against itself are left to the tables."""
    rivals = [result for result in results if result.failure or result.peer.side.program not in ("wick", "released")]
    sweeps = [(title, report.family(results, name)) for name, (title, *_) in FAMILIES.items()]
    groups = {
        "Models": [row_bar(result) for result in rivals if result.row.section == "model"],
        "Kernels": [row_bar(result) for result in rivals if result.row.section == "kernel"],
        "Random shapes": [sweep_bar(title, found) for title, found in sweeps if found],
    }
    return {name: bars for name, bars in groups.items() if bars}


@dataclass(frozen=True)
class Axis:
    """Logarithmic, so that half as fast is as long a bar as twice as fast. Its ends are powers of two."""

    low: int
    high: int

    @staticmethod
    def around(bars: Sequence[Bar]) -> "Axis":
        powers = [math.log2(value) for bar in bars if bar.ratios for value in (*bar.ratios, bar.target or 1)]
        return Axis(math.floor(min([-1, *powers])), math.ceil(max([1, *powers])))

    def x(self, ratio: float) -> float:
        return round(PLOT + (PLOT_END - PLOT) * (math.log2(ratio) - self.low) / (self.high - self.low), 1)


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y + 4}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def diamond(x: float, y: float) -> str:
    return f'<path d="M{x} {y - 5}l4 5l-4 5l-4 -5z" class="ink"/>'


def draw_bar(bar: Bar, y: float, axis: Axis) -> list[str]:
    parts = [text(MARGIN, y, bar.title), text(PEER, y, bar.peer, "quiet")]
    if not bar.ratios:
        return [*parts, text(RATIO, y, "failed", "head", "end")]
    low, ratio, high = bar.ratios
    left, right = sorted((axis.x(1), axis.x(ratio)))
    colour = "faster" if ratio >= 1 else "slower"
    return [
        *parts,
        f'<rect x="{left}" y="{y - 7}" width="{right - left:.1f}" height="14" class="{colour}"/>',
        f'<path d="M{axis.x(low)} {y}H{axis.x(high)}" class="ink"/>',
        *([diamond(axis.x(bar.target), y)] if bar.target else []),
        text(RATIO, y, f"{report.figure(ratio)}x", "head", "end"),
        text(CEILING, y, bar.ceiling, "quiet", "end"),
        text(WIDTH - MARGIN, y, bar.memory, "quiet", "end"),
    ]


def draw_heads(top: float, bottom: float, axis: Axis) -> list[str]:
    parts = [
        text(PEER, top, "Against", "quiet"),
        text(RATIO, top, "Ratio", "quiet", "end"),
        text(CEILING, top, "Of ceiling", "quiet", "end"),
        text(WIDTH - MARGIN, top - 14, "Peak MB,", "quiet", "end"),
        text(WIDTH - MARGIN, top, "wick / other", "quiet", "end"),
    ]
    for ratio in (2.0**power for power in range(axis.low, axis.high + 1)):
        parts.append(text(axis.x(ratio), top, f"{ratio:g}x" if ratio >= 1 else f"1/{1 / ratio:g}", "quiet", "middle"))
        parts.append(f'<path d="M{axis.x(ratio)} {top + 10}V{bottom}" class="grid"/>')
    return parts


def svg(results: Sequence[Result], run: Run) -> str:
    groups = groups_of(results)
    axis = Axis.around([bar for bars in groups.values() for bar in bars])
    title = f"wick's speed as a multiple of the other runtime's, on {run['threads']} CPU threads"
    top = y = 62
    body = []
    for name, bars in groups.items():
        body.append(text(MARGIN, y, name, "head"))
        for bar in bars:
            y += LINE
            body += draw_bar(bar, y, axis)
        y += LINE + 8
    heads = draw_heads(top, y - LINE + 2, axis)
    legend = (
        "A bar is the median of the rounds, its line their range, and a diamond the target. For random shapes they are "
        "the geometric mean and the range of the shapes. * Counted as direct convolution, of which Winograd saves some."
    )
    for paragraph in (legend, *report.setting(run).splitlines()):
        for line in textwrap.wrap(paragraph, 155):
            body.append(text(MARGIN, y, line, "quiet"))
            y += 16
    size = f'width="{WIDTH}" height="{y + 6}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 6}" role="img">',
            f"<title>{escape(title)}</title>",
            f"<style>{STYLE}</style>",
            f'<rect {size} rx="6" class="page"/>',
            text(MARGIN, 26, title, "title"),
            *heads,
            *body,
            "</svg>\n",
        ]
    )
