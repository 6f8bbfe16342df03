"""Runs one program on wick and on PyTorch, and compares what it yields.

A program is a generator that takes a Side, and yields (label, value) or (label, value, accuracy). A value is any nest
of lists, dicts, tensors and plain values. Where one library refuses, the other must too, unless differences.py says why
not.
"""

import math

import torch

from tests.interop import differences
from tests.interop.remote import Refusal, Remote, download, upload, wick

EXACT = "exact"
RELATIVE = "relative"  # the error is measured against each value
SCALED = "scaled"  # or also against the usual size of the values, as sums that cancel need

# Two roundings for the 16-bit floats. The others leave room for the order of a sum and for polynomial approximations.
TOLERANCE = {torch.float64: 1e-11, torch.float32: 1e-5, torch.float16: 2 * 2**-10, torch.bfloat16: 2 * 2**-7}


def walk(function, value, kind):
    """The nest with function(x) for each x of that kind."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {name: walk(function, item, kind) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [walk(function, item, kind) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def gather(value, kind):
    found = []
    walk(found.append, value, kind)
    return found


class Wick:
    is_wick = True
    Tensor = Remote
    refusals = Refusal

    def dtype(self, dtype):
        return dtype

    def put(self, value):
        return walk(lambda x: upload(x).requires_grad_() if x.requires_grad else upload(x), value, torch.Tensor)

    def get(self, value):
        return walk(download, value, Remote)

    def grad(self, *args):
        return wick.call("autograd::grad", *args)

    def share_memory(self, a, b):
        return wick.share_memory(a, b)


class Torch:
    """With `wide`, all floats become float64, which gives the true result for the same inputs."""

    is_wick = False
    Tensor = torch.Tensor
    refusals = (RuntimeError, ValueError, IndexError, TypeError, AssertionError, ZeroDivisionError)

    def __init__(self, wide=False):
        self.wide = wide
        self.tolerance = 0  # of the coarsest floats that it was given

    def dtype(self, dtype):
        self.tolerance = max(self.tolerance, TOLERANCE.get(dtype, 0))
        return torch.float64 if self.wide and dtype.is_floating_point else dtype

    def put(self, value):
        def copy(x):
            block = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage()).to(self.dtype(x.dtype), copy=True)
            return block.as_strided(x.shape, x.stride(), x.storage_offset()).detach().requires_grad_(x.requires_grad)

        return walk(copy, value, torch.Tensor)

    def get(self, value):
        return value

    def grad(self, outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, allow_unused=False):
        return torch.autograd.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, allow_unused=allow_unused)

    def share_memory(self, a, b):
        return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def record(program, side):
    """What the program yields, and the refusal that ended it, if any."""
    steps = []
    try:
        for label, value, *accuracy in program(side):
            steps.append((label, walk(lambda x: x.detach().clone(), side.get(value), torch.Tensor), *accuracy))
    except side.refusals as error:
        return steps, error
    return steps, None


def is_near(x, y, allowed):
    return (x == y) | (x.isnan() & y.isnan()) | ((x - y).abs() <= allowed) & y.isfinite()


def check_tensor(ours, theirs, truth, accuracy, tolerance, where):
    if theirs.dtype == torch.int16:  # uint8 with int8, for which wick has nothing narrower than int32
        theirs, ours = theirs.int(), ours.short().to(ours.dtype)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), (
        f"{where}: {ours.dtype} {list(ours.shape)}, but PyTorch has {theirs.dtype} {list(theirs.shape)}"
    )
    good = (ours == theirs) | (ours.isnan() & theirs.isnan())
    if accuracy != EXACT and ours.is_floating_point() and not good.all():
        limits = torch.finfo(ours.dtype)
        floor = limits.tiny * limits.eps if ours.dtype == torch.float16 else limits.tiny  # wick flushes denormals
        x, y = ours.double(), theirs.double()
        truth = truth.double() if isinstance(truth, torch.Tensor) and truth.shape == y.shape else y
        size = truth.abs().nan_to_num(0, 0)
        if accuracy == RELATIVE:
            allowed = floor + TOLERANCE[ours.dtype] * size
        else:
            # What rounding costs PyTorch itself shows how ill-conditioned the sample is.
            theirs_off = (y - truth).nan_to_num(0, 0, 0).abs().max()
            usual = max(size.mean().item(), 1)
            allowed = max(tolerance, TOLERANCE[ours.dtype]) * (size + usual) + 2 * theirs_off
        good = is_near(x, y, allowed) | is_near(x, truth, allowed)
    if not good.all():
        at = tuple((~good).nonzero()[0].tolist())
        raise AssertionError(
            f"{where}: {int((~good).sum())} of {list(ours.shape)} {ours.dtype} differ;"
            f" at {at} wick has {ours[at].item()!r}, and PyTorch {theirs[at].item()!r}"
        )


def check(ours, theirs, truth=None, accuracy=SCALED, tolerance=0, where="value"):
    if isinstance(theirs, torch.Tensor) and isinstance(ours, torch.Tensor):
        check_tensor(ours, theirs, truth, accuracy, tolerance, where)
    elif isinstance(theirs, dict) and isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), f"{where}: the names {list(ours)}, but PyTorch has {list(theirs)}"
        for name in theirs:
            check(ours[name], theirs[name], (truth or {}).get(name), accuracy, tolerance, f"{where}[{name}]")
    elif isinstance(theirs, list | tuple) and isinstance(ours, list | tuple) and len(ours) == len(theirs):
        for i, item in enumerate(theirs):
            true_item = truth[i] if truth and i < len(truth) else None
            check(ours[i], item, true_item, accuracy, tolerance, f"{where}[{i}]")
    else:
        same = type(ours) is type(theirs) and ours == theirs
        if isinstance(ours, float) and isinstance(theirs, float) and accuracy != EXACT:
            same = math.isclose(ours, theirs, rel_tol=max(tolerance, 1e-11), abs_tol=1e-15)
        assert same, f"{where}: wick has\n{ours}\nand PyTorch\n{theirs}"


def compare(program, name=""):
    """Returns the labels of the steps that were compared."""
    wick.reset()
    side = Torch()
    theirs, their_error = record(program, side)
    ours, our_error = record(program, Wick())
    coarse = side.tolerance > TOLERANCE[torch.float64]
    truths = {label: value for label, value, *_ in record(program, Torch(wide=True))[0]} if coarse else {}

    for (label, our_value, *_), (their_label, their_value, *accuracy) in zip(ours, theirs, strict=False):
        assert label == their_label, f"wick got to {label}, and PyTorch to {their_label}"
        check(our_value, their_value, truths.get(label), *(accuracy or [SCALED]), side.tolerance, label)

    done = [label for label, *_ in min(ours, theirs, key=len)]
    after = f"after {done[-1]}" if done else "at once"
    if our_error and (len(ours) < len(theirs) or not their_error):
        assert differences.wick_may_refuse(name, our_error), f"only wick refuses, {after}: {our_error}"
    elif their_error and (len(theirs) < len(ours) or not our_error):
        assert differences.pytorch_may_refuse(name, their_error), f"only PyTorch refuses, {after}: {their_error!r}"
    else:
        assert len(ours) == len(theirs), f"one side stopped {after}"
    return done
