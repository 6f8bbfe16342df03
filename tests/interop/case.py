"""A row of the tables in cases_*.py, and all that is compared for one."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import torch

from tests.interop.compare import EXACT, SCALED, gather, walk
from tests.interop.draw import DTYPES, Draw


@dataclass
class Case:
    name: str  # "relu" or "Tensor.view"
    reference: Callable  # PyTorch's function, with wick's order of arguments
    arguments: Callable  # of a Draw. A dict at the end holds the options.
    accuracy: str = SCALED  # of the result. Gradients are always SCALED.
    extremes: bool = False  # whether to try NaN, infinities and values far from 1
    keeps_format: bool = False  # whether the result's memory format is compared
    view: bool = False  # whether its strides are
    fused: bool = False  # whether wick has no second derivative
    float_constant: bool = False  # whether PyTorch's float64 gradient has a constant that was rounded to float32

    @property
    def in_place(self):
        return self.name.endswith(("_", "+=", "-=", "*=", "/="))


def split_options(arguments):
    return (arguments[:-1], arguments[-1]) if arguments and isinstance(arguments[-1], dict) else (arguments, {})


def upstream(side, outputs, seed):
    """Gradients that every float can hold, in random layouts."""
    draw = Draw(seed)
    draw.values = "smooth"
    values = [draw.tensor(y.shape, torch.bfloat16, grad=False).to(y.dtype) for y in side.get(outputs)]
    return side.put([draw.lay_out(x) for x in values])


def gradients(side, results, inputs, seed, create_graph=False):
    """Of the results that have any. An input that is not reached gets zeros."""
    outputs = [y for y in gather(results, side.Tensor) if side.get(y).requires_grad]
    found = side.grad(outputs, inputs, upstream(side, outputs, seed), True, create_graph, True) if outputs else []
    pairs = zip(inputs, found or [None] * len(inputs), strict=True)
    return [side.put(torch.zeros_like(side.get(x))) if gradient is None else gradient for x, gradient in pairs]


def run(case, function, arguments, draw, side):
    """The program that compare() runs for one call."""
    drawn = gather(arguments, torch.Tensor)
    placed = list(side.put(arguments))
    leaves = [x for x, source in zip(gather(placed, side.Tensor), drawn, strict=True) if source.requires_grad]
    if case.in_place and drawn[0].requires_grad:
        placed[0] = placed[0].clone()
    inputs = gather(placed, side.Tensor)
    positional, options = split_options(placed)

    result = function(*positional, **options)
    yield "result", result, case.accuracy
    yield "inputs", inputs, case.accuracy if case.in_place or case.name in ("batch_norm", "instance_norm") else EXACT
    outputs = [y for y in gather(result, side.Tensor) if side.get(y).numel() > 0]
    yield "shared memory", [[side.share_memory(y, x) for x in inputs] for y in outputs]
    outputs = side.get(outputs)
    yield "requires_grad", [y.requires_grad for y in outputs]
    if case.view:
        yield "strides", [[step for step, size in zip(y.stride(), y.shape, strict=True) if size > 1] for y in outputs]
    if (
        case.keeps_format
        and draw.layout != "mixed"
        and all(x.dim() < 2 or x.dim() == 4 and 1 not in x.shape[1:] for x in drawn)
    ):
        yield "channels last", [y.is_contiguous(memory_format=torch.channels_last) for y in outputs]

    if not leaves or not any(y.requires_grad for y in gather(side.get(result), torch.Tensor)):
        return
    yield "differentiable", True
    # Where a gradient meets NaN or an infinity, what comes out depends on how its formula is written.
    if not draw.notes.setdefault("gradients", all(x.isfinite().all() for x in drawn + outputs)):
        return
    if case.float_constant:
        side.dtype(torch.float32)
    yield "gradients", gradients(side, result, leaves, "first")
    if (
        not case.fused
        and draw.values == "smooth"
        and all(x.dtype == torch.float64 for x in drawn if x.is_floating_point())
    ):
        yield "second derivatives", gradients(side, gradients(side, result, leaves, "first", True), leaves, "second")


def spoil(arguments, draw: random.Random):
    """The arguments with one number, size, rank or dtype changed, which most often makes them wrong."""
    kinds = (torch.Tensor, int, float)
    places = [i for i, x in enumerate(gather(arguments, kinds)) if not isinstance(x, bool)]
    chosen, counter = draw.choice(places or [-1]), iter(range(1 << 30))

    def change(x):
        if next(counter) != chosen:
            return x
        if not isinstance(x, torch.Tensor):
            return type(x)(draw.choice([0, -1, -x, x + 1, x - 1, x + 5, x - 9]))
        y, d = x.detach(), draw.randrange(max(x.dim(), 1))
        changes = [lambda: y.unsqueeze(d), lambda: y.to(draw.choice(DTYPES))]
        if y.dim() > 0 and y.numel() > 0:
            changes += [lambda: y.select(d, 0), lambda: y.narrow(d, 1, y.size(d) - 1), lambda: torch.cat([y, y], d)]
        if y.dtype == torch.int64:
            changes += [lambda: y + 1, lambda: y - 1]
        y = draw.choice(changes)().contiguous()
        return y.requires_grad_(x.requires_grad and y.is_floating_point())

    return walk(change, arguments, kinds)
