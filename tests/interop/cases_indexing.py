"""The ops that pick, place and rearrange elements, and Python's indexing."""

import torch
import torch.nn.functional as F

from tests.interop.case import Case
from tests.interop.compare import EXACT


def resized(shape, dim, size):
    return [size if d == dim % len(shape) else n for d, n in enumerate(shape)]


def joined(r, stacked):
    shape = r.shape(0 if stacked else 1, 4)
    dim = r.some(r.dim(len(shape) + stacked))
    shapes = [shape if stacked else resized(shape, sum(dim), r.size(5, 0.1)) for _ in range(r.randint(1, 4))]
    other = r.other_dtype()
    return [[r.tensor(shape, other if r.flip(0.1) else None) for shape in shapes], *dim]


def slices(r):
    x = r.tensor(r.shape(1))
    dim = r.dim(x.dim())
    return [x, dim, r.indices([r.size(9, 0.05)] if r.flip(0.9) else [], x.size(dim))]


def slices_and_source(r, repeats):
    x, dim, index = slices(r)
    index = index if repeats else index.unique().flip(0)
    return [x, dim, index, r.tensor(resized(x.shape, dim, index.numel()))]


def embedding(r):
    weight = r.tensor([r.size(), r.size(70)])
    return [weight, r.indices(r.shape(0, 3), len(weight)), *r.some(r.randrange(-1, len(weight)))]


def elements(r, repeats=True):
    x = r.tensor()
    dim = r.dim(x.dim())
    if x.dim() == 0:
        return [x, dim, r.indices([], 1)]
    shape = resized([r.randint(min(n, 1), n) if r.flip() else n for n in x.shape], dim, r.size(9))
    if repeats:
        return [x, dim, r.indices(shape, x.size(dim))]
    order = torch.rand(resized(shape, dim, x.size(dim)), generator=r.generator).argsort(dim)
    return [x, dim, r.lay_out(order.narrow(dim, 0, min(shape[dim], x.size(dim))))]


def elements_and_source(r, repeats):
    """Of repeated places that are overwritten, PyTorch leaves the gradient undefined."""
    x, dim, index = elements(r, repeats)
    return [x, dim, index, r.tensor([n + r.flip(0.1) for n in index.shape])]


def masked_select(r):
    shape = r.shape()
    return [r.tensor(r.narrower(shape)), r.mask(r.narrower(shape))]


def one_hot(r):
    classes = r.size()
    return [r.indices(r.shape(), classes), *r.some(classes + r.randint(0, 2))]


def flip(r):
    x = r.tensor()
    return [x, r.dims(x.dim())]


def pad(r):
    mode = r.pick("constant", "reflect", "replicate", "circular")
    if mode == "constant":
        x = r.tensor()
        return [x, [r.randint(-1, 3) for _ in range(2 * r.randint(0, x.dim()))], *r.some(mode, r.number())]
    x = r.tensor(r.shape(2, 5, empty=0))
    padded = min(x.dim() - r.randint(1, 2), 3) or 1
    return [x, [r.randint(-r.flip(0.2), min(x.size(-1 - i // 2), 4)) for i in range(2 * padded)], mode]


def torch_pad(x, counts, *rest):
    """In the circular mode alone, PyTorch drops the memory format."""
    y = F.pad(x, counts, *rest)
    last = "circular" in rest and x.is_contiguous(memory_format=torch.channels_last)
    return y.contiguous(memory_format=torch.channels_last) if last else y


def expression(r, shape, repeats):
    """What may stand between Python's brackets."""
    entries, dim, shared = [], 0, r.shape(1, 2, empty=0.05)
    shared = [min(n, 3) for n in shared]
    tensors = 0
    while dim < len(shape) and r.flip(0.85):
        size = shape[dim]
        kind = r.pick("integer", "slice", "slice", "none", "ellipsis", "positions", "positions", "mask", "flag")
        if kind == "none" and entries.count(None) < 2:
            entries.append(None)
        elif kind == "ellipsis" and not any(entry is ... for entry in entries):
            entries.append(...)
            dim = r.randint(dim, len(shape))
            kind = "rest"
        elif kind == "flag" and not tensors and r.flip(0.3):
            entries.append(r.mask([], 0.7))
            tensors += 1
        elif kind == "mask" and not tensors:
            count = r.randint(1, min(2, len(shape) - dim))
            entries.append(r.mask(shape[dim : dim + count]))
            dim, tensors, shared = dim + count, 1, [1]
        elif kind == "positions" and size > 0 and (repeats or not tensors):
            once = torch.tensor(r.sample(range(size), r.randint(1, size))) - size * r.flip()
            entries.append(
                (r.indices(r.narrower(shared), size, -size) if repeats else once).to(r.pick(torch.int64, torch.int32))
            )
            dim, tensors = dim + 1, tensors + 1
        else:
            ends = [r.maybe(r.randint(-size - 2, size + 2)) if r.flip() else None for _ in range(2)]
            entries.append(
                r.randrange(-size, size) if kind == "integer" and size else slice(*ends, r.pick(None, 1, 2, 3))
            )
            dim += 1
    if any(entry is ... for entry in entries):
        entries += [slice(None)] * (len(shape) - dim)
    return entries


def index(r):
    x = r.tensor(r.shape(0, 4))
    return [x, expression(r, x.shape, repeats=True)]


def index_put(r):
    x = r.tensor(r.shape(0, 4))
    if r.flip(0.3):
        return [x, expression(r, x.shape, repeats=True), r.number()]
    entries = expression(r, x.shape, repeats=False)
    return [x, entries, r.tensor([1] * r.flip(0.1) + r.narrower(x[tuple(entries)].shape))]


def assign(x, entries, values):
    x[tuple(entries)] = values
    return x


CASES = [
    Case("cat", torch.cat, lambda r: joined(r, False), EXACT, extremes=True, keeps_format=True),
    Case("stack", torch.stack, lambda r: joined(r, True), EXACT, extremes=True),
    Case("index_select", torch.index_select, slices, EXACT, extremes=True),
    Case("embedding", torch.embedding, embedding, EXACT, extremes=True),
    Case("index_add", torch.index_add, lambda r: slices_and_source(r, True), extremes=True),
    Case("index_copy", torch.index_copy, lambda r: slices_and_source(r, False), EXACT, extremes=True),
    Case("gather", torch.gather, elements, EXACT, extremes=True),
    Case(
        "scatter",
        torch.scatter,
        lambda r: elements_and_source(r, False) if r.flip() else [*elements(r), r.number()],
        EXACT,
        extremes=True,
    ),
    Case("scatter_add", torch.scatter_add, lambda r: elements_and_source(r, True), extremes=True),
    Case("nonzero", torch.nonzero, lambda r: [r.tensor()], EXACT, extremes=True),
    Case("masked_select", torch.masked_select, masked_select, EXACT, extremes=True),
    Case("one_hot", F.one_hot, one_hot, EXACT),
    Case("tril", torch.tril, lambda r: [r.tensor(r.shape(2)), *r.some(r.randint(-5, 5))], EXACT, extremes=True),
    Case("triu", torch.triu, lambda r: [r.tensor(r.shape(2)), *r.some(r.randint(-5, 5))], EXACT, extremes=True),
    Case("flip", torch.flip, flip, EXACT, extremes=True, keeps_format=True),
    Case("pad", torch_pad, pad, EXACT, extremes=True, keeps_format=True),
    Case("Tensor.index", lambda x, entries: x[tuple(entries)], index, EXACT, extremes=True),
    Case("Tensor.index_put_", assign, index_put, EXACT, extremes=True),
]
