"""Arithmetic, comparisons, logic and activations."""

import operator

import torch
import torch.nn.functional as F

from tests.interop.case import Case
from tests.interop.compare import EXACT, RELATIVE, SCALED


def pointwise(name, reference, arguments=lambda r: [r.tensor()], accuracy=RELATIVE, **how):
    return Case(name, reference, arguments, accuracy, extremes=True, keeps_format=True, **how)


def positive(r):
    return [r.tensor(between=(0.01, 5) if r.flip(0.7) else None)]


def two_tensors(r):
    shape = r.shape()
    other = r.tensor(r.narrower(shape), r.other_dtype() if r.flip(0.25) else None)
    return r.sample([r.tensor(r.narrower(shape)), other], 2)


def two_operands(r):
    return two_tensors(r) if r.flip(0.7) else r.sample([r.tensor(), r.number()], 2)


def with_alpha(operands):
    return lambda r: [*operands(r), *r.some(r.pick(1, 1, 2, -1, 3, 0.5))]


def scaled(function):
    return lambda a, b, alpha=1: function(a, b, alpha=alpha)


def on_tensors(function):
    """For the functions that take no plain number in PyTorch."""

    def reference(a, b):
        dtype = torch.result_type(a, b)
        return function(*(x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.float64).to(dtype) for x in (a, b)))

    return reference


def bounds(r):
    return [r.maybe(r.pick(0, 1, r.negative(-1), -0.5, 0.1)), *r.some(r.maybe(r.pick(0, 2, 3, 1.5)))]


def where(r):
    a, b = two_operands(r) if r.flip(0.9) else (r.number(), r.number())
    shape = next((x.shape for x in (a, b) if torch.is_tensor(x)), r.shape())
    return [r.mask(r.narrower(shape)), a, b]


def masked_fill(r):
    x = r.tensor()
    return [x, r.mask(r.narrower(x.shape)), r.number()]


def nearly_equal(r):
    x = r.constant()
    return [x, (x.double() + r.pick(0, 0, 1e-9, 1e-6, 1e-2, 1) * r.mask(x.shape, 0.1)).to(x.dtype)]


def along(r):
    x = r.tensor()
    return [x, r.dim(x.dim())]


def glu(r):
    shape = r.shape(1)
    dim = r.some(r.dim(len(shape)))
    shape[dim[0] if dim else -1] *= 2
    return [r.tensor(shape), *dim]


ROUNDING = ["neg", "abs", "sign", "floor", "ceil", "round", "isnan", "isinf", "isfinite", "logical_not", "relu"]
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

CASES = [
    *(pointwise(name, getattr(torch, name), accuracy=EXACT) for name in ROUNDING),
    *(
        pointwise(name, getattr(torch, name))
        for name in ["exp", "expm1", "reciprocal", "tanh", "sigmoid", "erf", "square"]
    ),
    *(pointwise(name, getattr(torch, name), positive) for name in ["log", "log1p", "sqrt", "rsqrt"]),
    pointwise("sin", torch.sin),
    pointwise("cos", torch.cos),
    pointwise("pow", torch.pow, lambda r: [*positive(r), r.number()]),
    pointwise("clamp", torch.clamp, lambda r: [r.tensor(), *bounds(r)], EXACT),
    pointwise("logical_and", torch.logical_and, two_tensors, EXACT),
    pointwise("logical_or", torch.logical_or, two_tensors, EXACT),
    pointwise("add", scaled(torch.add), with_alpha(two_operands), SCALED),
    pointwise("sub", scaled(torch.sub), with_alpha(two_operands), SCALED),
    pointwise("mul", torch.mul, two_operands, SCALED),
    pointwise("div", torch.div, two_operands, SCALED),
    pointwise("Tensor.add", scaled(torch.add), with_alpha(two_tensors), SCALED),
    pointwise("Tensor.sub", scaled(torch.sub), with_alpha(two_tensors), SCALED),
    pointwise("Tensor.mul", torch.mul, two_tensors, SCALED),
    pointwise("Tensor.div", torch.div, two_tensors, SCALED),
    pointwise("operator+", operator.add, two_operands, SCALED),
    pointwise(
        "operator-",
        lambda a, b=None: -a if b is None else a - b,
        lambda r: two_operands(r) if r.flip() else [r.tensor()],
        SCALED,
    ),
    pointwise("operator*", operator.mul, two_operands, SCALED),
    pointwise("operator/", operator.truediv, two_operands, SCALED),
    pointwise("maximum", on_tensors(torch.maximum), two_operands),
    pointwise("minimum", on_tensors(torch.minimum), two_operands),
    *(pointwise(name, getattr(operator, name), two_operands, EXACT) for name in COMPARISONS),
    *(pointwise("operator" + sign, getattr(operator, name), two_operands, EXACT) for name, sign in COMPARISONS.items()),
    pointwise("where", torch.where, where, EXACT),
    Case("masked_fill", torch.masked_fill, masked_fill, EXACT, extremes=True),
    Case("equal", torch.equal, lambda r: nearly_equal(r) if r.flip() else two_tensors(r), extremes=True),
    Case(
        "allclose",
        torch.allclose,
        lambda r: [*nearly_equal(r), *r.some(r.pick(0.0, 0.1), r.pick(0.0, 0.3))],
        extremes=True,
    ),
    Case(
        "isclose",
        torch.isclose,
        lambda r: [*nearly_equal(r), *r.some(r.pick(0.0, 0.1), r.pick(0.0, 0.3))],
        extremes=True,
    ),
    # Activations.
    # PyTorch adds the 1 in an integer's own dtype, where it may wrap around.
    pointwise("softsign", lambda x: F.softsign(x if x.is_floating_point() else x.float())),
    pointwise("silu", F.silu, fused=True),
    pointwise(
        "gelu",
        lambda x, how="none": F.gelu(x, approximate=how),
        lambda r: [r.tensor(), *r.some(r.pick("none", "tanh"))],
        SCALED,
        fused=True,
    ),
    pointwise("leaky_relu", F.leaky_relu, lambda r: [r.tensor(), *r.some(r.pick(0.2, 0.0, -0.5, 3.0))]),
    pointwise("elu", F.elu, lambda r: [r.tensor(), *r.some(r.pick(0.5, 2.0))]),
    pointwise("selu", F.selu),
    pointwise("softplus", F.softplus, lambda r: [r.tensor(), *r.some(r.pick(0.5, 2.0, -1.0), r.pick(1.0, 5.0, 100.0))]),
    Case("log_sigmoid", F.logsigmoid, lambda r: [r.tensor()], RELATIVE, extremes=True),
    pointwise("mish", F.mish),
    pointwise("hardtanh", F.hardtanh, lambda r: [r.tensor(), *r.some(r.pick(-2.0, 0.0, 0.3), r.pick(0.3, 1.5))], EXACT),
    pointwise("relu6", F.relu6, accuracy=EXACT),
    pointwise("hardsigmoid", F.hardsigmoid, float_constant=True),
    pointwise("hardswish", F.hardswish),
    Case("glu", F.glu, glu, RELATIVE, extremes=True),
    Case("softmax", torch.softmax, along, extremes=True),
    Case("log_softmax", torch.log_softmax, along, extremes=True),
]
