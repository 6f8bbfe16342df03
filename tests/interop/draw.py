"""Random shapes, arguments and tensors from a seed, and the loop that runs a test on many of them."""

import math
import os
import random

import pytest
import torch

from tests.interop.compare import walk
from tests.interop.remote import ServerFault

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
SIGNED = [torch.int64, torch.int32, torch.int8]
INTEGERS = [*SIGNED, torch.uint8]
DTYPES = [*FLOATS, *INTEGERS, torch.bool]
EXTREMES = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-6, -1e-6, 15.0, -15.0, 50.0, -50.0, 200.0, -200.0]


class Draw(random.Random):
    """The choices of one trial. Its tensors share a dtype, a kind of values and a kind of layout."""

    def __init__(self, seed, dtypes=DTYPES, extremes=False):
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(self.getrandbits(63))
        self.dtype = self.choice(dtypes + [dtype for dtype in FLOATS[:2] if dtype in dtypes] * 3)
        # A grid of halves has ties, zeros and the corners of the activations.
        self.values = self.choice(["smooth", "smooth", "grid"] + ["extreme"] * extremes)
        self.layout = self.choice(["contiguous", "channels_last", "mixed"])
        self.shown = None  # what a failure prints
        self.notes = {}  # what PyTorch's run leaves for the others

    def flip(self, chance=0.5):
        return self.random() < chance

    def pick(self, *choices):
        return self.choice(choices)

    def maybe(self, value):
        return value if self.flip(0.7) else None

    def some(self, *arguments):
        """All of them or the first few, which leaves the others to each library's defaults."""
        return arguments if self.flip(0.6) else arguments[: self.randint(0, len(arguments))]

    def options(self, **options):
        return {name: value for name, value in options.items() if self.flip(0.6)}

    def size(self, most=33, empty=0.0):
        return (
            0
            if self.flip(empty)
            else self.choice([n for n in (1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70) if n <= most])
        )

    def shape(self, least=0, most=5, empty=0.03):
        rank = 4 if self.layout == "channels_last" and least <= 4 <= most else self.randint(least, most)
        sizes = []
        for _ in range(rank):
            sizes.append(self.size(max(2, 400 // max(math.prod(sizes), 1)), empty))
        return self.sample(sizes, rank)

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        return (
            list(shape) if self.flip() else [n if self.flip(0.7) else 1 for n in shape[self.randint(0, len(shape)) :]]
        )

    def dim(self, rank):
        return self.randrange(-max(rank, 1), max(rank, 1))

    def dims(self, rank, least=0):
        chosen = self.sample(range(max(rank, 1)), self.randint(least, max(rank, 1)))
        return [d - max(rank, 1) * self.flip() for d in chosen]

    def number(self):
        return self.pick(0, 1, 2, 3, self.negative(-2), 0.5, self.negative(-1.5), 0.1, 2.0)

    def negative(self, number):
        """Beside a uint8 tensor, PyTorch takes -2 for 254, and wick does not."""
        return -number if self.dtype == torch.uint8 else number

    def other_dtype(self):
        """One to mix with the trial's. uint8 meets no signed integers: see negative(), and wick has no int16."""
        avoided = SIGNED if self.dtype == torch.uint8 else [torch.uint8] if self.dtype in SIGNED else []
        return self.choice([dtype for dtype in DTYPES if dtype not in avoided])

    def tensor(self, shape=None, dtype=None, between=None, grad=True):
        shape, dtype = self.shape() if shape is None else shape, dtype or self.dtype
        x = torch.empty(shape, dtype=torch.float64)
        x = x.uniform_(*between, generator=self.generator) if between else x.normal_(0, 2, generator=self.generator)
        if self.values == "grid" and not between:
            x = (x * 3).round() / 2
        if not dtype.is_floating_point:
            x = x > 0 if dtype == torch.bool else (x * 2).round().long()
        elif self.values == "extreme" and not between:
            x = torch.where(self.mask(shape, 0.2), torch.tensor(EXTREMES)[self.indices(shape, len(EXTREMES))], x)
        return self.lay_out(x.to(dtype)).requires_grad_(grad and dtype.is_floating_point and self.flip(0.9))

    def constant(self, shape=None, between=None):
        return self.tensor(shape, between=between, grad=False)

    def indices(self, shape, end, start=0):
        return self.lay_out(torch.randint(start, max(end, start + 1), shape, generator=self.generator))

    def mask(self, shape, chance=0.5):
        return self.lay_out(torch.rand(shape, generator=self.generator) < chance)

    def lay_out(self, x):
        """The same values: plain, channels-last, or with the dimensions in any order and gaps between the elements."""
        layout = self.pick("contiguous", "channels_last", "order", "gaps") if self.layout == "mixed" else self.layout
        if layout == "channels_last" and x.dim() == 4:
            return x.contiguous(memory_format=torch.channels_last)
        if layout not in ("order", "gaps"):
            return x.contiguous()
        strides, extent = [0] * x.dim(), self.pick(1, 1, 2) if layout == "gaps" else 1
        for d in self.sample(range(x.dim()), x.dim()):
            strides[d] = extent
            extent *= max(x.size(d), 1) + (layout == "gaps" and self.flip())
        offset = self.randint(0, 3)
        # Whoever reads the gaps gets a value that shows.
        block = torch.full([extent + offset], math.nan if x.is_floating_point() else 99, dtype=x.dtype)
        return block.as_strided(x.shape, strides, offset).copy_(x).detach()


def describe(value):
    def brief(x):
        values = f" {x.tolist()}" if 0 < x.numel() <= 8 else ""
        return f"<{str(x.dtype)[6:]} {list(x.shape)} strides {list(x.stride())}{' grad' * x.requires_grad}{values}>"

    return str(walk(brief, value, torch.Tensor))


def trials(name, count, trial, **how):
    """Returns trial(draw) for so many seeds. WICK_SEED chooses other seeds, and WICK_TRIALS multiplies their number."""
    results, failures = [], []
    for number in range(math.ceil(count * float(os.environ.get("WICK_TRIALS", "1")))):
        draw = Draw(f"{name} {os.environ.get('WICK_SEED', '0')} {number}", **how)
        try:
            results.append(trial(draw))
        except (AssertionError, ServerFault) as error:
            failures.append(f"{name}, trial {number}: {error}\n    with {describe(draw.shown)}")
    if failures:
        pytest.fail("\n".join([f"{len(failures)} trials failed", *failures[:20]]), pytrace=False)
    return results
