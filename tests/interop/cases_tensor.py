"""Views, copies, in-place ops, and the factories that draw no random numbers."""

import math
import operator

import torch

from tests.interop.case import Case
from tests.interop.cases_elementwise import along, bounds, masked_fill
from tests.interop.compare import EXACT, SCALED
from tests.interop.draw import DTYPES

FORMATS = [torch.contiguous_format, torch.channels_last, torch.preserve_format]


def view(name, arguments, reference=None):
    return Case(f"Tensor.{name}", reference or getattr(torch.Tensor, name), arguments, EXACT, view=True)


def method(name, arguments, reference=None, accuracy=EXACT, **how):
    return Case(f"Tensor.{name}", reference or getattr(torch.Tensor, name), arguments, accuracy, extremes=True, **how)


def factors(r, count):
    """Sizes with this product, of which one may be -1."""
    sizes = []
    for _ in range(r.randint(0, 3)):
        sizes.append(r.choice([n for n in range(1, 10) if count % n == 0]))
        count //= sizes[-1]
    sizes.append(-1 if r.flip(0.3) else count)
    return r.sample(sizes, len(sizes))


def reshaped(r):
    x = r.tensor()
    return [x, factors(r, x.numel())]


def along_then(rest):
    """A tensor, a dimension, and rest(r, its size)."""

    def arguments(r):
        x = r.tensor(r.shape(1))
        dim = r.dim(x.dim())
        return [x, dim, *rest(r, x.size(dim))]

    return arguments


def then_along(first):
    def arguments(r):
        x = r.tensor(r.shape(1))
        dim = r.some(r.dim(x.dim()))
        return [x, first(r, x.size(sum(dim))), *dim]

    return arguments


def with_rank(rest):
    return lambda r: [x := r.tensor(), *rest(r, x.dim())]


def parts(r, size):
    cuts = [0, *sorted(r.randint(0, size) for _ in range(r.randint(0, 3))), size]
    return [end - start for start, end in zip(cuts, cuts[1:], strict=False)]


def expanded(r):
    shape = r.shape()
    x = r.tensor(r.narrower(shape))
    return [x, [-1 if d >= len(shape) - x.dim() and r.flip(0.2) else n for d, n in enumerate(shape)]]


def ends(r, size):
    return r.some(*(r.maybe(r.randint(-size - 2, size + 2)) for _ in range(2)), r.randint(1, 3))


def target_and_tensor(r):
    x = r.tensor()
    return [x, r.tensor(r.narrower(x.shape), r.other_dtype() if r.flip(0.25) else None)]


def target_and_operand(r):
    return target_and_tensor(r) if r.flip(0.7) else [r.tensor(), r.number()]


def with_alpha(r):
    return [*target_and_tensor(r), *r.some(r.pick(1, 2, -1, 0.5))] if r.flip(0.7) else [r.tensor(), r.number()]


def cast(r):
    """C++ leaves it open what a float becomes in an integer type that cannot hold it."""
    dtype = r.choice(DTYPES)
    return [r.tensor(between=None if dtype.is_floating_point else (0, 9)), {"dtype": dtype}]


def copied(r):
    x, source = target_and_tensor(r)
    return [x, source if x.is_floating_point() else r.tensor(source.shape, source.dtype, (0, 9))]


def options(r):
    return {**r.options(dtype=r.dtype), **({"requires_grad": True} if r.flip(0.15) else {})}


def arange(r):
    """For an integer dtype, PyTorch rounds the three numbers, and wick the results."""
    start, step = r.pick(0, 1, 3, 0.5), r.pick(1, 2, 3, 0.25, 1.5)
    if not r.dtype.is_floating_point:
        start, step = math.ceil(start), math.ceil(step)
    end = start + r.randint(0, 40)
    return [*r.pick([end], [start, end], [start, end, step], [end, start, -step]), options(r)]


def listed(r):
    if r.flip():
        return [[r.randint(0, 99) for _ in range(r.randint(1, 5))], options(r)]
    return [[[r.uniform(0, 9) for _ in range(3)] for _ in range(2)], {"dtype": r.pick(None, r.dtype)}]


CASES = [
    view("view", reshaped),
    view("reshape", reshaped),
    view("flatten", with_rank(lambda r, rank: r.some(*sorted(r.randrange(max(rank, 1)) for _ in range(2))))),
    view("unflatten", along_then(lambda r, size: [factors(r, size)])),
    view("squeeze", with_rank(lambda r, rank: r.some(r.dim(rank)))),
    view("unsqueeze", with_rank(lambda r, rank: [r.dim(rank + 1)])),
    view("permute", with_rank(lambda r, rank: [[d - rank * r.flip() for d in r.sample(range(rank), rank)]])),
    view("transpose", lambda r: [*(pair := along(r)), r.dim(pair[0].dim())]),
    view("t", lambda r: [r.tensor(r.shape(0, 2))]),
    view("expand", expanded),
    view(
        "narrow",
        along_then(lambda r, size: [(start := r.randint(0, size)) - size * r.flip(0.2), r.randint(0, size - start)]),
    ),
    view("slice", along_then(ends), torch.ops.aten.slice.Tensor),
    view("select", along_then(lambda r, size: [r.dim(size)])),
    view("operator[]", lambda r: [x := r.tensor(r.shape(1)), r.dim(len(x))], operator.getitem),
    view("split", then_along(lambda r, size: r.randint(1, size + 1))),
    view("split_with_sizes", then_along(parts)),
    view("chunk", then_along(lambda r, size: r.randint(1, 6))),
    view("unbind", lambda r: [x := r.tensor(r.shape(1, 3)), *r.some(r.dim(x.dim()))]),
    view("detach", lambda r: [r.tensor()]),
    view("cpu", lambda r: [r.tensor()]),
    method(
        "clone",
        lambda r: [r.tensor(), *r.some(r.choice(FORMATS))],
        lambda x, how=None: x.clone(memory_format=how),
        keeps_format=True,
    ),
    method(
        "contiguous",
        lambda r: [r.tensor(), *r.some(r.choice(FORMATS[:2]))],
        lambda x, how=FORMATS[0]: x.contiguous(memory_format=how),
        view=True,
    ),
    method("to", cast, keeps_format=True),
    method(
        "repeat",
        with_rank(
            lambda r, rank: [[r.pick(1, 1, 1, 2, 3, 0 if r.flip(0.2) else 1) for _ in range(rank + r.randint(0, 2))]]
        ),
    ),
    # In place.
    method("copy_", copied),
    method("fill_", lambda r: [r.tensor(), r.number()]),
    method("zero_", lambda r: [r.tensor()]),
    method("relu_", lambda r: [r.tensor()]),
    method("masked_fill_", masked_fill),
    method("clamp_", lambda r: [r.tensor(), *bounds(r)]),
    method("add_", with_alpha, lambda x, y, alpha=1: x.add_(y, alpha=alpha), SCALED),
    method("sub_", with_alpha, lambda x, y, alpha=1: x.sub_(y, alpha=alpha), SCALED),
    method("mul_", target_and_operand, accuracy=SCALED),
    method("div_", target_and_operand, accuracy=SCALED),
    method("operator+=", target_and_operand, operator.iadd, SCALED),
    method("operator-=", target_and_operand, operator.isub, SCALED),
    method("operator*=", target_and_operand, operator.imul, SCALED),
    method("operator/=", target_and_operand, operator.itruediv, SCALED),
    # Factories.
    Case("zeros", torch.zeros, lambda r: [r.shape(), options(r)], EXACT),
    Case("ones", torch.ones, lambda r: [r.shape(), options(r)], EXACT),
    Case("full", torch.full, lambda r: [r.shape(), r.pick(r.number(), True, math.inf), options(r)], EXACT),
    Case(
        "zeros_like",
        torch.zeros_like,
        lambda r: [r.tensor(dtype=r.choice(DTYPES)), options(r)],
        EXACT,
        keeps_format=True,
    ),
    Case(
        "ones_like", torch.ones_like, lambda r: [r.tensor(dtype=r.choice(DTYPES)), options(r)], EXACT, keeps_format=True
    ),
    Case(
        "full_like",
        torch.full_like,
        lambda r: [r.tensor(dtype=r.choice(DTYPES)), abs(r.number()), options(r)],
        EXACT,
        keeps_format=True,
    ),
    Case("arange", torch.arange, arange, EXACT),
    Case("linspace", torch.linspace, lambda r: [r.pick(0.0, 1.0, 20.0), r.pick(1.0, 7.0), r.size(70, 0.1), options(r)]),
    Case("eye", torch.eye, lambda r: [r.size(9, 0.1), *r.some(r.size(9, 0.1)), options(r)], EXACT),
    Case("tensor", torch.tensor, listed, EXACT),
]
