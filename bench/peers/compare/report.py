"""Turns results into a line for the terminal and Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

from bench.peers.compare.record import Run
from bench.peers.compare.result import Result, Timing
from bench.peers.compare.row import Limit, Row
from bench.peers.compare.sweeps import FAMILIES, LEAST_TARGET, MEAN_TARGET

BEGIN = "<!-- scripts/compare writes from here -->"
END = "<!-- to here -->"
LARGE_SECONDS = 100e-6  # in a longer call of PyTorch's, Python and dispatch are a small part
GRAPH_TARGET = 1.15
PROGRAM_NAMES = {"pytorch": "PyTorch", "onnx": "ONNX Runtime", "openvino": "OpenVINO", "llama": "llama.cpp"}
PROGRAM_NAMES |= {"released": "the released wick", "faster_whisper": "faster-whisper", "whisper_cpp": "whisper.cpp"}
MEMORY_NAMES = {"resident": "peak resident", "tensors": "peak of tensors", "activations": "activations"}
MEMORY_NAMES |= {"first": "time to the first result", "own": "peak resident, without Python"}
MEMORY_NAMES |= {"start": "from the file to the first result"}


def figure(value: float) -> str:
    """To three digits, and never with an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def speed(row: Row, timing: Timing) -> str:
    if row.amount:
        return f"{figure(row.amount[0] / timing.median)} {row.amount[1]}/s"
    unit, size = ("s", 1) if timing.median >= 1 else ("ms", 1e-3) if timing.median >= 1e-3 else ("µs", 1e-6)
    return f"{figure(timing.median / size)} {unit}"


def spread(result: Result) -> str:
    return f"{result.ratio:.2f} ({min(result.ratios):.2f} to {max(result.ratios):.2f})"


def ceiling(result: Result) -> str:
    share, name = result.share
    method = ", Winograd" if result.row.winograd else ", integers" if result.row.integers else ""
    remark = method if method and name == "FMA" else ", suspect" if share > 1 else ""
    return f"{share:.0%} {name}{remark}"


def resident(result: Result) -> str:
    least = result.leanest("resident").facts["resident"]
    return f"{result.ours.facts['resident'] / 1e6:,.0f} / {least / 1e6:,.0f}"


def verdict(target: str, is_met: bool) -> str:
    return f"{target}, met" if is_met else f"{target}, **short**"


def target_text(row: Row) -> str:
    return f"{row.target:g}" + (f" or {row.enough_share:.0%}" if row.enough_share else "")


def limit_cells(result: Result, limit: Limit) -> list[str]:
    def text(value: float) -> str:
        return f"{value:.2f}x" if limit.relative else f"{value / 1e6:,.0f} MB"

    measured = result.memory(limit)
    return [text(measured), verdict(text(limit.most), measured <= limit.most)]


def line(result: Result) -> str:
    """All about one row, with the peer's other settings."""
    row = result.row
    if result.failure:
        return f"{row.name}: FAILED: {result.failure}"
    target = f"{'>=' if result.is_fast_enough else 'SHORT of'} {target_text(row)}" if row.target else ""
    parts = [f"{row.name:52} {spread(result):20} {target:13} {speed(row, result.ours)}, {ceiling(result)}"]
    parts += [f"{peer.side.label} {speed(row, peer)}" for peer in result.peers]
    if "resident" in result.ours.facts:
        parts.append(f"{resident(result)} MB")
    parts += [f"{limit.fact} {' of '.join(limit_cells(result, limit))}" for limit in row.limits]
    return " | ".join([*parts, f"error {result.difference:.0e}"])


def table(heads: str, rows: Iterable[Sequence[str]]) -> str:
    """A head that ends in a colon is that of a column of figures. Nothing if there are no rows."""
    names = heads.split("|")
    body = [f"| {' | '.join([*row, *[''] * (len(names) - len(row))])} |" for row in rows]
    rule = "|" + "".join("---:|" if name.endswith(":") else "---|" for name in names)
    return "\n".join([f"| {' | '.join(name.rstrip(':') for name in names)} |", rule, *body]) if body else ""


def speed_cells(result: Result) -> list[str]:
    row = result.row
    if result.failure:
        return [row.title, "**failed**"]
    peer, plain = result.peer, result.peers[0]
    against = f"{peer.side.label}: {speed(row, peer)}"
    if peer is not plain:
        against += f" ({plain.side.label}: {speed(row, plain)})"
    target = verdict(target_text(row), result.is_fast_enough) if row.target else ""
    return [row.title, speed(row, result.ours), against, spread(result), target, ceiling(result), resident(result)]


def family(results: Sequence[Result], name: str) -> list[Result]:
    return [result for result in results if result.row.name.startswith(f"sweep/{name}/")]


def geometric_mean(results: Sequence[Result]) -> float:
    return statistics.geometric_mean(result.ratio for result in results)


def graph_mean(results: Sequence[Result]) -> str:
    """Of the ONNX rows. Nothing if there are none."""
    found = [result for result in results if result.row.name.startswith("model/onnx/")]
    if failures := sum(bool(result.failure) for result in found):
        return f"Of the {len(found)} ONNX rows, **{failures} failed**."
    if not found:
        return ""
    mean = geometric_mean(found)
    target = verdict(f"{GRAPH_TARGET:g}", mean >= GRAPH_TARGET)
    return f"The geometric mean of the {len(found)} ONNX rows, without ResNet-18, is {mean:.2f}. Target: {target}."


def sweep_cells(title: str, results: Sequence[Result]) -> list[str]:
    if failures := sum(bool(result.failure) for result in results):
        return [title, str(len(results)), f"**{failures} failed**"]
    mean, worst = geometric_mean(results), sorted(results, key=lambda result: result.ratio)
    slow = sum(result.ratio < LEAST_TARGET for result in results)
    large = [result for result in results if result.peer.median > LARGE_SECONDS]
    return [
        title,
        str(len(results)),
        f"{mean:.2f}",
        verdict(f"{MEAN_TARGET:g}", mean >= MEAN_TARGET),
        f"{geometric_mean(large):.2f} of {len(large)}" if large else "",
        verdict(str(slow), slow == 0),
        ", ".join(f"`{result.row.name.rpartition('/')[2]}` {result.ratio:.2f}" for result in worst[:3]),
    ]


def sweep_table(results: Sequence[Result]) -> str:
    rows = [sweep_cells(title, found) for name, (title, *_) in FAMILIES.items() if (found := family(results, name))]
    ends = f"Mean above {LARGE_SECONDS * 1e6:.0f} µs:|Below {LEAST_TARGET:g}:|The worst"
    return table(f"Sweep against PyTorch|Shapes:|Geometric mean:|Target:|{ends}", rows)


def setting(run: Run) -> str:
    flops, reads = ([sample[name] / 1e9 for sample in run["ceilings"]] for name in ("flops", "bytes"))
    versions = "; ".join(f"{PROGRAM_NAMES.get(name, name)} {version}" for name, version in run["versions"].items())
    return (
        f"{run['cpu']}, {run['threads']} threads, {run['rounds']} rounds. "
        f"Ceilings: {statistics.median(flops):.0f} GFLOP/s ({min(flops):.0f} to {max(flops):.0f}) and "
        f"{statistics.median(reads):.0f} GB/s ({min(reads):.0f} to {max(reads):.0f}) of reads from memory.\n"
        f"Versions: {versions}."
    )


def markdown(results: Sequence[Result], run: Run) -> str:
    named = [result for result in results if result.row.section != "sweep"]
    memory = [
        [result.row.title, MEMORY_NAMES[limit.fact], result.leanest(limit.fact).side.label if limit.relative else ""]
        + limit_cells(result, limit)
        for result in named
        for limit in result.row.limits
        if not result.failure
    ]
    columns = "wick:|Against|Ratio:|Target:|Of the ceiling:|Peak MB, wick / other:"
    parts = [
        setting(run),
        table(f"Work|{columns}", [speed_cells(result) for result in named if result.row.section != "scaling"]),
        graph_mean(results),
        sweep_table(results),
        table(f"Scaling|{columns}", [speed_cells(result) for result in named if result.row.section == "scaling"]),
        table("Memory and start|Of|Against|wick:|At most:", memory),
        *run["notes"],
    ]
    return "\n\n".join(part for part in parts if part)


def replace_between_markers(page: str, text: str) -> str:
    before, begin, rest = page.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise ValueError(f"the page lacks the lines {BEGIN} and {END}")
    return f"{before}{BEGIN}\n{text}\n{END}{after}"
