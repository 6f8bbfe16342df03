"""Reductions, running sums and sorting."""

import math

import torch

from tests.interop.case import Case
from tests.interop.cases_elementwise import along
from tests.interop.compare import EXACT


def over_dims(r, flags=1):
    x = r.tensor()
    return [x, *r.some(r.dims(x.dim()), *(r.flip() for _ in range(flags)))]


def over_one_or_all(r, between=None):
    x = r.tensor(between=between)
    return [x, *r.some(r.maybe(r.dim(x.dim())), r.flip())]


def along_with_flag(r):
    return [*along(r), *r.some(r.flip())]


def empty_means_all(function):
    return lambda x, dims=(), *flags: function(x, tuple(dims or range(x.dim())) or None, *flags)


def prod(x, dim=None, keepdim=False):
    return x.prod().reshape([1] * x.dim() * keepdim) if dim is None else x.prod(dim, keepdim)


def norm(r):
    x = r.tensor()
    return [x, *r.some(r.pick(2.0, 1.0, 0.0, 3.0, 0.5, -1.0, math.inf, -math.inf), r.dims(x.dim()), r.flip())]


def logsumexp(r):
    x = r.tensor()
    return [x, r.dims(x.dim(), least=1), *r.some(r.flip())]


def sorting(r):
    x = r.tensor()
    return [x, *r.some(r.dim(x.dim()), r.flip())]


def stable(function):
    return lambda x, dim=-1, descending=False: function(x, dim=dim, descending=descending, stable=True)


def topk(r):
    x, *rest = sorting(r)
    return [x, r.randint(0, x.size(rest[0] if rest else -1) if x.dim() else 1), *rest]


def stable_topk(x, k, dim=-1, largest=True):
    """PyTorch leaves the order of equal values open, and wick keeps it."""
    values, indices = x.topk(k, dim, largest)
    if x.dim() == 0:
        return values, indices
    indices = x.argsort(dim=dim, descending=largest, stable=True).narrow(dim, 0, k)
    return (x.gather(dim, indices) if x.requires_grad else values), indices


CASES = [
    Case("sum", empty_means_all(torch.sum), over_dims, extremes=True),
    Case("mean", empty_means_all(torch.mean), over_dims, extremes=True),
    *(Case(name, getattr(torch, name), over_dims, EXACT, extremes=True) for name in ["amax", "amin"]),
    # For uint8, PyTorch gives uint8.
    Case("all", empty_means_all(lambda *args: torch.all(*args).bool()), over_dims, EXACT, extremes=True),
    Case("any", empty_means_all(lambda *args: torch.any(*args).bool()), over_dims, EXACT, extremes=True),
    *(Case(name, getattr(torch, name), over_one_or_all, EXACT, extremes=True) for name in ["argmax", "argmin"]),
    *(Case(name, getattr(torch, name), along_with_flag, EXACT, extremes=True) for name in ["max", "min"]),
    Case("Tensor.max", torch.max, lambda r: along_with_flag(r) if r.flip() else [r.tensor()], EXACT, extremes=True),
    Case("Tensor.min", torch.min, lambda r: along_with_flag(r) if r.flip() else [r.tensor()], EXACT, extremes=True),
    Case("prod", prod, lambda r: over_one_or_all(r, r.pick((0.7, 1.3), (-1.5, 1.5)) if r.values == "smooth" else None)),
    Case("var", empty_means_all(torch.var), lambda r: over_dims(r, 2), extremes=True),
    Case("std", empty_means_all(torch.std), lambda r: over_dims(r, 2), extremes=True),
    Case(
        "norm",
        lambda x, p=2, dims=(), keep=False: torch.linalg.vector_norm(x, p, dims or None, keep),
        norm,
        extremes=True,
    ),
    Case("logsumexp", torch.logsumexp, logsumexp, extremes=True),
    Case("cumsum", torch.cumsum, along, extremes=True),
    Case("argsort", stable(torch.argsort), sorting, EXACT, extremes=True),
    Case("sort", stable(torch.sort), sorting, EXACT, extremes=True),
    Case("topk", stable_topk, topk, EXACT, extremes=True),
]
