"""Seeded random shapes, which show whether the tuning holds away from the named rows."""

import math
import random
from collections.abc import Callable
from dataclasses import replace

from bench.peers.compare.kernel_rows import attention, convolution, linear, with_winograd
from bench.peers.compare.row import Row

MEAN_TARGET = 1.15
LEAST_TARGET = 0.8
MOST_FLOPS = 2e10  # a larger convolution or attention is drawn again, to keep a run short


def log_uniform(draw: random.Random, low: int, high: int) -> int:
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def random_gemm(draw: random.Random) -> Row:
    return linear(log_uniform(draw, 1, 2048), log_uniform(draw, 1, 2048), log_uniform(draw, 1, 2048))


def random_convolution(draw: random.Random) -> Row:
    """Layers as image networks have them. Half have channel counts that are multiples of 16, and half have any."""
    multiple = draw.choice([1, 16])
    channels, outputs = (max(1, round(log_uniform(draw, 8, 512) / multiple)) * multiple for _ in range(2))
    height = log_uniform(draw, 7, 112)
    width = draw.choice([height, log_uniform(draw, 7, 112)])
    kernel, stride, groups, dilation = 3, draw.choice([1, 1, 2]), 1, 1
    match draw.choices(["3x3", "1x1", "5x5", "stem", "depthwise", "grouped", "dilated"], [8, 5, 2, 2, 3, 2, 1])[0]:
        case "1x1":
            kernel = 1
        case "5x5":
            kernel = 5
        case "stem":
            channels, outputs, kernel = draw.choice([1, 3]), min(outputs, 64), draw.choice([3, 5, 7])
            height, width = 2 * height, 2 * width
        case "depthwise":
            outputs, groups, kernel = channels, channels, draw.choice([3, 3, 5, 7])
        case "grouped":
            groups = draw.choice([2, 4, 8, 32])
            channels, outputs = (groups * max(2, count // groups) for count in (channels, outputs))
        case "dilated":
            stride, dilation = 1, 2
    return convolution((log_uniform(draw, 1, 32), channels, height, width), outputs, kernel, stride, groups, dilation)


def random_winograd_convolution(draw: random.Random) -> Row:
    return with_winograd(random_convolution(draw))


def random_attention(draw: random.Random) -> Row:
    heads, width = draw.choice([1, 2, 3, 4, 6, 8, 9, 12, 16]), draw.choice([16, 32, 40, 64, 64, 64, 80, 96, 128])
    query = (log_uniform(draw, 1, 64), heads, log_uniform(draw, 8, 1024), width)
    match draw.choice(["causal", "causal", "grouped", "full", "cross"]):
        case "causal":
            return attention(query)
        case "grouped":
            return attention(query, key_heads=draw.choice([n for n in range(1, max(2, heads)) if heads % n == 0]))
        case "full":
            return attention(query, causal=False)
        case _:
            return attention(query, causal=False, keys=log_uniform(draw, 8, 1024))


FAMILIES: dict[str, tuple[str, int, Callable[[random.Random], Row]]] = {
    "gemm": ("Linear", 100, random_gemm),
    "conv": ("Convolution, forward and backward", 30, random_convolution),
    "winograd": ("The same with Winograd allowed", 30, random_winograd_convolution),
    "attention": ("Attention, forward and backward", 20, random_attention),
}


def sweep_rows(seed: int) -> list[Row]:
    rows = []
    for family, (_, count, make) in FAMILIES.items():
        shapes = "conv" if family == "winograd" else family
        draw = random.Random(f"{shapes} {seed}")
        drawn: dict[str, Row] = {}
        while len(drawn) < count:
            row = make(draw)
            if row.flops <= MOST_FLOPS and row.traffic <= 2**28:
                drawn[row.name.rpartition("/")[2]] = row
        rows += [replace(row, name=f"sweep/{family}/{shape}", target=LEAST_TARGET) for shape, row in drawn.items()]
    return rows
