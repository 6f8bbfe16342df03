"""Compares the random factories, dropout and nn::init with PyTorch's: by their statistics, where they are random."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.interop.case import split_options
from tests.interop.compare import EXACT, Torch, Wick, compare
from tests.interop.distribution import check_same_distribution
from tests.interop.draw import FLOATS, INTEGERS, trials
from tests.interop.headers import covers
from tests.interop.remote import wick

NONLINEARITIES = ["linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]
NONLINEARITIES += ["sigmoid", "tanh", "relu", "leaky_relu", "selu"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    wick.manual_seed(0)


def sizes(r, least=2):
    """Of some 30,000 elements."""
    trailing = [r.size(5) for _ in range(r.randint(least - 2, 2))]
    rows = r.randint(40, 300)
    return [rows, 30000 // (rows * torch.Size(trailing).numel()) + 1, *trailing]


def weight(r, shape=None):
    return r.lay_out(torch.zeros(shape or sizes(r), dtype=r.dtype))


def kaiming(r):
    return [weight(r), *r.some(r.pick(0.0, 1.0, 2.2), r.pick("fan_in", "fan_out"), r.choice(NONLINEARITIES))]


def randint(r):
    return [
        *r.pick([r.randint(1, 100)], [r.randint(0, 5), r.randint(6, 100)]),
        sizes(r),
        r.options(dtype=r.choice(INTEGERS)),
    ]


RANDOM = {
    "rand": lambda r: [sizes(r), r.options(dtype=r.dtype)],
    "randn": lambda r: [sizes(r), r.options(dtype=r.dtype)],
    "rand_like": lambda r: [weight(r), r.options(dtype=r.choice(FLOATS))],
    "randn_like": lambda r: [weight(r), r.options(dtype=r.choice(FLOATS))],
    "randint": randint,
    "Tensor.uniform_": lambda r: [weight(r), *r.some(r.uniform(-3, 0), r.uniform(1, 3))],
    "Tensor.normal_": lambda r: [weight(r), *r.some(r.uniform(-3, 3), r.uniform(0.5, 3))],
    "nn::init::uniform_": lambda r: [weight(r), *r.some(r.uniform(-3, 0), r.uniform(1, 3))],
    "nn::init::normal_": lambda r: [weight(r), *r.some(r.uniform(-3, 3), r.uniform(0.5, 3))],
    # In 16 bits, PyTorch also rounds the steps in between.
    "nn::init::trunc_normal_": lambda r: [
        weight(r).float(),
        *r.some(r.uniform(-1, 1), r.uniform(0.5, 2), r.uniform(-3, 1), r.uniform(1.5, 4)),
    ],
    "nn::init::xavier_uniform_": lambda r: [weight(r), *r.some(r.uniform(0.5, 3))],
    "nn::init::xavier_normal_": lambda r: [weight(r), *r.some(r.uniform(0.5, 3))],
    "nn::init::kaiming_uniform_": kaiming,
    "nn::init::kaiming_normal_": kaiming,
    "nn::init::orthogonal_": lambda r: [weight(r).float().contiguous(), *r.some(r.uniform(0.5, 3))],
    "nn::init::sparse_": lambda r: [weight(r, [150, 200]), r.random(), *r.some(r.uniform(0.5, 3))],
}


def function(side, name):
    if side.is_wick:
        return functools.partial(wick.call, name.removeprefix("Tensor"))
    owner = nn.init if "::" in name else torch.Tensor if "." in name else torch
    return getattr(owner, name.replace(".", "::").split("::")[-1])


def result_of(side, name, arguments):
    positional, options = split_options(side.put(arguments))
    return side.get(function(side, name)(*positional, **options))


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name)) for name in RANDOM])
def test_distribution(name):
    def trial(r):
        arguments = r.shown = RANDOM[name](r)
        ours, theirs = (result_of(side, name, arguments) for side in (Wick(), Torch()))
        check_same_distribution(ours, theirs)
        # Neighbours are as independent as PyTorch's.
        check_same_distribution(
            *(x.double().flatten()[1::2][:9999] - x.double().flatten()[::2][:9999] for x in (ours, theirs))
        )
        if name.endswith("_like") and r.layout != "mixed":
            assert ours.is_contiguous() == theirs.is_contiguous()
        if name.endswith("sparse_") and r.dtype != torch.float16:
            assert torch.equal((ours == 0).sum(0), (theirs == 0).sum(0))
        if name.endswith("orthogonal_"):
            torch.testing.assert_close(
                *(torch.linalg.svdvals(x.flatten(1).double()) for x in (ours, theirs)), rtol=1e-5, atol=0
            )

    trials(name, 12, trial, dtypes=FLOATS)


def test_the_comparison_of_distributions_can_fail():
    normal = torch.randn(30000)
    for other in [torch.randn(30000) * 1.06, torch.randn(30000) + 0.08, (torch.rand(30000) - 0.5) * 12**0.5]:
        with pytest.raises(AssertionError):
            check_same_distribution(other, normal)


@covers("randperm")
def test_randperm():
    ours, theirs = (torch.stack([result_of(side, "randperm", [7]) for _ in range(2000)]) for side in (Wick(), Torch()))
    assert torch.equal(ours.sort().values, theirs.sort().values)
    for place in range(6):
        check_same_distribution(*(x[:, place] * 7 + x[:, place + 1] for x in (ours, theirs)))


def dropout_layer(side, name, x, arguments):
    layer = (getattr(wick, name) if side.is_wick else getattr(nn, name))(*arguments[:1])
    layer.train(*arguments[1:])
    return layer(x)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=covers(name)) for name in ["dropout", "dropout2d", "Dropout", "Dropout2d"]]
)
def test_dropout(name):
    def factors(side, x, arguments):
        x = side.put(x)
        y = (
            dropout_layer(side, name, x, arguments)
            if name[0] == "D"
            else getattr(wick if side.is_wick else F, name)(x, *arguments)
        )
        y, (gradient,) = side.get([y, side.grad([y], [x], [x.detach()])])
        assert torch.equal(y, gradient), "the gradient has another mask"
        return y.detach()

    def trial(r):
        x = r.lay_out(torch.ones(100, 200, 2, 2, dtype=r.dtype)).requires_grad_()
        arguments = r.shown = r.some(r.pick(0.0, 0.1, 0.3, 0.9, 1.0), r.flip(0.8))
        ours, theirs = (factors(side, x, arguments) for side in (Wick(), Torch()))
        torch.testing.assert_close(ours.unique(), theirs.unique())
        # The count of what stays in a channel tells whether whole channels go.
        check_same_distribution(*((y != 0).sum([2, 3]) for y in (ours, theirs)))

    trials(name, 20, trial, dtypes=FLOATS)


FIXED = {
    "nn::init::constant_": lambda r: [r.tensor(), r.number()],
    "nn::init::zeros_": lambda r: [r.tensor()],
    "nn::init::ones_": lambda r: [r.tensor()],
    "nn::init::eye_": lambda r: [r.tensor(r.shape(r.pick(1, 2, 2, 2), 2))],
    "nn::init::dirac_": lambda r: [r.tensor([r.pick(4, 6, 12), *r.shape(1, empty=0)]), *r.some(r.randint(1, 4))],
    "nn::init::calculate_gain": lambda r: [
        r.choice([*NONLINEARITIES, "leaky_relu", "gelu"]),
        *r.some(r.maybe(r.uniform(-1, 2))),
    ],
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name)) for name in FIXED])
def test_init_that_is_not_random(name):
    def trial(r):
        arguments = r.shown = FIXED[name](r)

        def program(side):
            placed = side.put(arguments)
            result = function(side, name)(*placed)
            yield "result", float(result) if name.endswith("gain") else [result, placed[0]]

        return compare(program, name)

    assert any(trials(name, 60, trial, dtypes=FLOATS))


@covers("empty", "empty_like", "from_blob")
def test_the_factories_that_set_no_values():
    def trial(r):
        x, options, format = r.shown = (
            r.tensor(),
            r.options(dtype=r.other_dtype()),
            r.pick(torch.contiguous_format, torch.channels_last),
        )

        def program(side):
            def traits(y):
                return [
                    y.dtype,
                    list(y.shape),
                    y.requires_grad,
                    y.is_contiguous(memory_format=torch.channels_last) and r.layout != "mixed",
                ]

            flat, freed = side.put(x.detach().flatten().contiguous()), []
            yield "from_blob", wick.from_blob(flat, x.shape) if side.is_wick else flat.view(x.shape), EXACT
            yield (
                "with a deleter",
                wick.from_blob(flat, x.shape, freed.append) if side.is_wick else flat.view(x.shape),
                EXACT,
            )
            backwards = [math.prod(x.shape[:d]) for d in range(x.dim())]
            for deleter in [], [freed.append]:
                view = (
                    wick.from_blob(flat, x.shape, backwards, *deleter)
                    if side.is_wick
                    else flat.as_strided(x.shape, backwards)
                )
                yield "with strides", view, EXACT
            assert freed == [True, True] * side.is_wick
            yield "empty_like", traits(side.get(function(side, "empty_like")(side.put(x), **options)))
            made = (
                wick.empty(x.shape, options, format)
                if side.is_wick
                else torch.empty(x.shape, **options, memory_format=format)
            )
            yield "empty", traits(side.get(made))

        return "empty" in compare(program)

    assert any(trials("empty", 40, trial))
