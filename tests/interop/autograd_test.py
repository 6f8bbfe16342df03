"""Runs random programs of ops, views and in-place changes, and compares all the ways to ask for their gradients."""

import random

import torch

from tests.interop.case import gradients, upstream
from tests.interop.compare import compare
from tests.interop.draw import FLOATS, trials
from tests.interop.headers import covers
from tests.interop.optim_test import gradients_of
from tests.interop.remote import Remote, wick

# Each makes a 4 by 4 matrix of two others.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: (a * b).sin(),
    lambda a, b: a.matmul(b).tanh(),
    lambda a, b: a.softmax(0) * b[1],
    lambda a, b: a.t(),
    lambda a, b: a.detach().clone() * b.cos(),
    lambda a, b: a.split(2)[1].repeat([2, 1]),
]
CHANGES = [
    lambda a, b: a.add_(b.sin()),
    lambda a, b: a.t()[1:3].mul_(b[:2].cos()),
    lambda a, b: a[2].copy_(b[:, 1].clone()),
    lambda a, b: a[::2, 1:].fill_(0.5),
    lambda a, b: a.t().relu_(),
]


def inputs_of(r):
    return [r.tensor([4, 4], between=(-1, 1)).detach().requires_grad_() for _ in range(3)]


def evaluate(inputs, seed, in_place=False):
    """All the values of the program that the seed stands for."""
    choices, values = random.Random(seed), list(inputs)
    for _ in range(8):
        values.append(choices.choice(STEPS)(*choices.choices(values, k=2)))
        if in_place and choices.random() < 0.5:
            # Either library may have saved the newest value for its gradient, so both change a copy.
            values.append(values[-1].clone())
            view = values[-1][1:]
            choices.choice(CHANGES)(values[-1], choices.choice(values[:-1]))
            values.append(values[-1] + view.sum([0]))
    return values


def run_trials(name, program, last):
    def trial(r):
        inputs, seed = inputs_of(r), r.random()
        assert last in compare(lambda side: program(side, side.put(inputs), seed), name)

    trials(name, 40, trial, dtypes=FLOATS[:2])


@covers("autograd::grad")
def test_grad_and_higher_derivatives():
    def program(side, inputs, seed):
        values = evaluate(inputs, seed)
        yield "of any value", side.grad(values[-2:], values, upstream(side, values[-2:], seed), True, False, True)
        found = values[-3:]
        for order in ["first", "second", "third"]:
            found = gradients(side, found, inputs, order, create_graph=True)
            yield order, found
        yield "no grad() is set", gradients_of(side, inputs)
        yield "an input may not be unused", side.grad([values[-1].sum()], inputs)

    run_trials("grad", program, "no grad() is set")


@covers("autograd::backward", "Tensor.backward", "Tensor.grad", "Tensor.retain_grad")
def test_backward_through_in_place_changes():
    def program(side, inputs, seed):
        values = evaluate(inputs, seed, in_place=True)
        yield "values", values
        values[-1].retain_grad()
        values[-1].backward(upstream(side, values[-1:], seed)[0], True)
        yield "once", gradients_of(side, [*inputs, values[-1]])
        outputs = values[-3:] + [inputs[0].exp()]
        (
            wick.call("autograd::backward", outputs, upstream(side, outputs, 1))
            if side.is_wick
            else torch.autograd.backward(outputs, upstream(side, outputs, 1))
        )
        yield "summed", gradients_of(side, [*inputs, values[-1]])
        yield "the graph is freed", outputs[-1].sum().backward()

    run_trials("backward", program, "summed")


@covers("Tensor.register_hook", "Tensor.remove_hook")
def test_hooks():
    def program(side, inputs, seed):
        values, seen = evaluate(inputs, seed), {}
        for i in random.Random(seed).sample(range(len(values)), 5):
            values[i].register_hook(lambda gradient, i=i: seen.update({i: gradient.clone()}))
            values[i].register_hook(lambda gradient: gradient * 3)
            handle = values[i].register_hook(lambda gradient: gradient.sin())
            values[i].remove_hook(handle) if side.is_wick else handle.remove()
        (values[-1] * values[-2]).sum().backward()
        yield "gradients", [gradients_of(side, inputs), seen]

    run_trials("hooks", program, "gradients")


def forward(context, tensors):
    a, b = tensors
    y, largest = a.exp() * b, a.amax([0])
    context.save_for_backward(*([[a, y]] if isinstance(a, Remote) else [a, y]))
    context.mark_non_differentiable(largest)
    return [y, largest]


def backward(context, gradients):
    a, y = context.saved_tensors() if isinstance(context, Remote) else context.saved_tensors
    return [gradients[0] * y, gradients[0] * a.exp()]


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(context, *tensors):
        return tuple(forward(context, tensors))

    @staticmethod
    def backward(context, *gradients):
        return tuple(backward(context, gradients))


@covers("autograd::custom_op")
def test_custom_op():
    def program(side, inputs, seed):
        pair = evaluate(inputs, seed)[-2:]
        results = wick.call("autograd::custom_op", pair, forward, backward) if side.is_wick else Custom.apply(*pair)
        yield "results", [results, [y.requires_grad for y in side.get(results)]]
        yield "first", (first := gradients(side, results, inputs, "first", create_graph=True))
        yield "second", gradients(side, first, inputs, "second")

    run_trials("custom_op", program, "second")


@covers(*(f"Tensor.{name}" for name in ["requires_grad", "requires_grad_", "set_requires_grad", "is_leaf", "set_data"]))
def test_leaves():
    def program(side, inputs, seed):
        a, b, c = inputs
        b.set_requires_grad(False) if side.is_wick else b.requires_grad_(False)
        c.set_data(a.detach() * 2) if side.is_wick else setattr(c, "data", a.detach() * 2)
        values = evaluate([a, b, c], seed)
        yield (
            "flags",
            [(x.requires_grad(), x.is_leaf()) if side.is_wick else (x.requires_grad, x.is_leaf) for x in values],
        )
        yield "gradients", gradients(side, values, [a, c], seed)
        yield "only a leaf can be frozen", (a * 2).requires_grad_(False)

    run_trials("leaves", program, "gradients")
