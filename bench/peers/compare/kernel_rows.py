"""The rows that time a single op."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bench.peers.compare.row import Limit, Row, Shape, Side, Store, difference, joined
from bench.peers.compare.work import Arrays, Options

EAGER = Side("pytorch", "PyTorch")
COMPILED = Side("pytorch", "PyTorch, compiled", {"compile": True})
CHANNELS_LAST = Side("pytorch", "PyTorch, channels last", {"channels_last": True})
UNFUSED = Side("pytorch", "PyTorch, unfused", {"unfused": True})


def random_inputs(shapes: dict[str, Shape], **options: object) -> Callable[[Store], Options]:
    return lambda store: {"inputs": store.save({name: store.normal(shapes[name]) for name in shapes}), **options}


def size_of(shapes: dict[str, Shape]) -> int:
    return 4 * sum(math.prod(shape) for shape in shapes.values())


def linear(m: int, n: int, k: int, target: float | None = None) -> Row:
    shapes: dict[str, Shape] = {"x": (m, k), "weight": (n, k), "bias": (n,)}
    sizes = joined((m, n, k))
    prepare = random_inputs(shapes, dtype="float32")
    traffic = size_of(shapes) + 4 * m * n
    return Row(
        f"kernel/linear/{sizes}",
        f"Linear {sizes}",
        "linear",
        prepare,
        [EAGER],
        target,
        flops=2 * m * n * k,
        traffic=traffic,
    )


def half_linear(dtype: str, short: str, tolerance: float) -> list[Row]:
    full = linear(512, 512, 512)
    row = replace(
        full, title=f"{full.title}, {short}", ours=Side("wick", "wick", {"dtype": dtype}), tolerance=tolerance
    )
    return [
        replace(row, name=f"{row.name}/{short}", peers=[Side("wick", "wick, fp32")], target=0.9),
        replace(row, name=f"{row.name}/{short}/pytorch", peers=[Side("pytorch", "PyTorch", {"dtype": dtype})]),
    ]


def convolution(x: Shape, outputs: int, kernel: int, stride: int = 1, groups: int = 1, dilation: int = 1) -> Row:
    batch, channels, *image = x
    padding = dilation * (kernel - 1) // 2
    result = [(size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1 for size in image]
    weight = (outputs, channels // groups, kernel, kernel)
    shapes: dict[str, Shape] = {"x": x, "weight": weight, "upstream": (batch, outputs, *result)}
    extras = [f"{letter}{value}" for letter, value in (("s", stride), ("g", groups), ("d", dilation)) if value > 1]
    return Row(
        f"kernel/conv/{joined(x)}_to{outputs}_k{kernel}{''.join(extras)}",
        f"{kernel}x{kernel} convolution {joined(x)}, forward and backward",
        "convolution",
        random_inputs(shapes, stride=stride, padding=padding, dilation=dilation, groups=groups, winograd=False),
        [EAGER, CHANNELS_LAST],
        flops=3 * 2 * batch * math.prod(result) * math.prod(weight),
        traffic=2 * size_of(shapes),
    )


def with_winograd(row: Row) -> Row:
    """The same convolution under a WinogradGuard."""
    return replace(
        row,
        name=f"{row.name}_winograd",
        title=row.title.replace("convolution", "Winograd convolution"),
        ours=Side("wick", "wick", {"winograd": True}),
        winograd=True,
    )


def attention(query: Shape, causal: bool = True, keys: int = 0, key_heads: int = 0) -> Row:
    batch, heads, queries, width = query
    key = (batch, key_heads or heads, keys or queries, width)
    shapes = {"query": query, "key": key, "value": key, "upstream": query}
    pairs = queries * (queries + 1) / 2 if causal else queries * key[2]
    return Row(
        f"kernel/attention/{joined(query)}{f'_on{joined(key)}' if key != query else ''}{'_causal' if causal else ''}",
        f"{'Causal attention' if causal else 'Attention'} {joined(query)}, forward and backward",
        "attention",
        random_inputs(shapes, causal=causal),
        [EAGER, UNFUSED],
        flops=7 * 2 * batch * heads * pairs * width,  # two products forward, and five backward with the scores again
        traffic=2 * size_of(shapes),
    )


def longer_attention(short: int = 512) -> Row:
    """Under a causal mask the short sequence is the start of the long one, so their outputs can be compared."""
    long = attention((1, 4, 10 * short, 64))

    def prepare(store: Store) -> Options:
        arrays = {name: store.normal((1, 4, 10 * short, 64)) for name in ("query", "key", "value", "upstream")}
        start = {name: values[:, :, :short].copy() for name, values in arrays.items()}
        return {"inputs": store.save(arrays), "start": store.save(start, "start"), "causal": True}

    def difference_at_start(ours: Arrays, theirs: Arrays, inputs: Arrays) -> float:
        shared = ("0", "3")  # the gradient of the query, and the output
        return difference({i: ours[i][:, :, :short] for i in shared}, {i: theirs[i] for i in shared}, inputs)

    scale = attention((1, 4, short, 64)).flops / long.flops
    return replace(
        long,
        name="scaling/attention",
        title=f"Causal attention on {10 * short} tokens, for each pair",
        prepare=prepare,
        peers=[Side("wick", f"wick, {short} tokens", {"inputs": "{start}"}, scale)],
        target=1,
        limits=[Limit("tensors", 10)],
        difference=difference_at_start,
    )


def dropout(shape: Shape, percent: int) -> Row:
    def difference_from_definition(ours: Arrays, theirs: Arrays, inputs: Arrays) -> float:
        """The masks differ, so each side must zero the right share, to six deviations, and scale the rest."""
        p, x, errors = percent / 100, inputs["x"], []
        for y in (ours["0"], theirs["0"]):
            if abs(np.mean(y == 0) - p) > 6 * math.sqrt(p * (1 - p) / x.size):
                return math.nan
            errors.append(difference({"y": y}, {"y": np.where(y == 0, 0, x / (1 - p))}, inputs))
        return float(np.max(errors))

    prepare = random_inputs({"x": shape}, percent=percent)
    row = Row("kernel/dropout", f"Dropout {joined(shape)}", "dropout", prepare, [EAGER, COMPILED], 10)
    return replace(row, traffic=8 * math.prod(shape), difference=difference_from_definition)


def gelu(shape: Shape) -> Row:
    row = Row("kernel/gelu", f"Tanh GELU {joined(shape)}", "gelu", random_inputs({"x": shape}), [EAGER, COMPILED], 3)
    return replace(row, traffic=8 * math.prod(shape))


def layer_norm(rows: int, width: int) -> Row:
    prepare = random_inputs({"x": (rows, width), "weight": (width,), "bias": (width,), "upstream": (rows, width)})
    title = f"LayerNorm {rows}x{width}, forward and backward"
    return Row("kernel/layer_norm", title, "layer_norm", prepare, [EAGER, COMPILED], 1, traffic=16 * rows * width)


def kernel_rows() -> list[Row]:
    convolutions = [convolution(x, x[1], 3) for x in ((8, 64, 56, 56), (8, 256, 14, 14))]
    return [
        *(linear(*sizes, 0.97) for sizes in ((256, 256, 256), (1024, 1024, 1024), (2048, 1024, 256))),
        *(linear(*sizes, 1.25) for sizes in ((64, 64, 64), (128, 3072, 768), (1, 50257, 768))),
        # Each tolerance is some ten roundings of the format.
        *half_linear("float16", "fp16", 5e-3),
        *half_linear("bfloat16", "bf16", 4e-2),
        *(replace(row, target=1.3) for plain in convolutions for row in (plain, with_winograd(plain))),
        *(replace(attention(query), target=1.5) for query in ((1, 12, 1024, 64), (128, 4, 24, 64))),
        layer_norm(2048, 768),
        dropout((2048, 1024), 10),
        gelu((2048, 1024)),
        longer_attention(),
    ]
