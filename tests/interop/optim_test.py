"""Follows PyTorch's optimizers, schedules, clipping and loss scaling over several steps."""

import math

import pytest
import torch

from tests.interop.compare import EXACT, compare
from tests.interop.draw import FLOATS, trials
from tests.interop.headers import covers
from tests.interop.remote import wick


def sgd_options(r):
    nesterov = r.flip(0.3)
    options = r.options(lr=r.uniform(0, 0.5), weight_decay=r.uniform(0, 0.3), momentum=r.uniform(0, 0.99))
    return (
        options
        | ({"nesterov": True} if nesterov else {})
        | (r.options(dampening=r.random()) if not nesterov or r.flip(0.2) else {})
    )


def adam_options(r):
    betas = (r.pick(0.0, r.random()), r.uniform(0.5, 0.9999))
    return r.options(
        lr=r.uniform(0, 0.5), betas=betas, eps=r.pick(1e-6, 0.1), weight_decay=r.uniform(0, 0.3), amsgrad=r.flip()
    )


def rmsprop_options(r):
    options = r.options(lr=r.uniform(0, 0.5), alpha=r.uniform(0.5, 0.99), eps=0.1, weight_decay=r.uniform(0, 0.3))
    return options | r.options(momentum=r.uniform(0, 0.9), centered=r.flip())


def adagrad_options(r):
    return r.options(lr=r.uniform(0, 0.5), lr_decay=r.random(), weight_decay=r.uniform(0, 0.3), eps=0.1)


OPTIONS = {
    "SGD": sgd_options,
    "Adam": adam_options,
    "AdamW": adam_options,
    "RMSprop": rmsprop_options,
    "Adagrad": adagrad_options,
}


def make_optimizer(side, name, groups, options):
    """In wick a further group takes the class's defaults, and in PyTorch the options of the first."""
    cls = getattr(wick if side.is_wick else torch.optim, name)
    optimizer = cls(groups[0], **options[0])
    for group, own in zip(groups[1:], options[1:], strict=True):
        optimizer.add_param_group(*([group, own] if side.is_wick else cls(group, **own).param_groups))
    return optimizer


def draw_parameters(r, count):
    return [r.tensor(r.shape(0, 4)).detach().requires_grad_() for _ in range(count)]


def set_gradients(side, parameters, gradients):
    for parameter, gradient in zip(parameters, side.put(gradients), strict=True):
        if side.is_wick:
            parameter.mutable_grad(gradient)
        else:
            parameter.grad = gradient


def gradients_of(side, parameters):
    return [x.grad() if side.is_wick else x.grad for x in parameters]


def buffers_of(side, optimizer):
    state = optimizer.state_dict()
    if not side.is_wick:
        # Its Adagrad has a state before the first step.
        stepped = {i: buffers for i, buffers in state["state"].items() if buffers.get("step", 1) > 0}
        state = {f"state.{i}.{name}": x for i, buffers in stepped.items() for name, x in buffers.items()}
    return {name: x for name, x in state.items() if name.startswith("state.") and not name.endswith(".step")}


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name, "Tensor.mutable_grad")) for name in OPTIONS])
def test_optimizer(name):
    def trial(r):
        groups = [draw_parameters(r, r.randint(1, 3)) for _ in range(r.randint(1, 3))]
        options = [OPTIONS[name](r) for _ in groups]
        steps = [[r.constant(x.shape) if r.flip(0.8) else None for group in groups for x in group] for _ in range(8)]
        set_to_none = r.some(r.flip())
        r.shown = [groups, options]

        def program(side):
            placed = side.put(groups)
            parameters = [x for group in placed for x in group]
            optimizer = make_optimizer(side, name, placed, options)
            for step, gradients in enumerate(steps):
                set_gradients(side, parameters, gradients)
                optimizer.step()
                yield f"step {step}", [parameters, buffers_of(side, optimizer), gradients_of(side, parameters)]
                if step == 4:  # goes on in a new optimizer, which has only the saved state to tell it the options
                    state = optimizer.state_dict()
                    optimizer = make_optimizer(side, name, placed, [{}] * len(groups))
                    optimizer.load_state_dict(state)
            optimizer.zero_grad(*set_to_none)
            yield "zero_grad", gradients_of(side, parameters), EXACT

        return "zero_grad" in compare(program, name)

    finished = trials(name, 60, trial, dtypes=FLOATS[:2])
    assert sum(finished) >= len(finished) / 2


def decay_of(name, warmup, total):
    """PyTorch's own schedulers for what follows the warm-up, where it has one."""
    schedulers = torch.optim.lr_scheduler
    return {
        "constant_schedule": lambda optimizer: schedulers.ConstantLR(optimizer, 1.0),
        "linear_schedule": lambda optimizer: schedulers.LinearLR(optimizer, 1.0, 0.0, total - warmup),
        "cosine_schedule": lambda optimizer: schedulers.CosineAnnealingLR(optimizer, total - warmup),
        "inverse_sqrt_schedule": lambda optimizer: schedulers.LambdaLR(
            optimizer, lambda step: math.sqrt(warmup / (warmup + step))
        ),
    }[name]


SCHEDULES = ["constant_schedule", "linear_schedule", "cosine_schedule", "inverse_sqrt_schedule"]


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(f"optim::{name}", "LambdaLR")) for name in SCHEDULES])
def test_schedule(name):
    def trial(r):
        warmup, total = r.shown = r.randint(1, 6), r.randint(7, 20)
        groups, options = [draw_parameters(r, 1) for _ in range(2)], [{"lr": r.random()} for _ in range(2)]

        def program(side):
            placed = side.put(groups)
            optimizer = make_optimizer(side, "SGD", placed, options)
            if side.is_wick:
                lengths = [warmup, total] if name in SCHEDULES[1:3] else [warmup]
                scheduler = wick.LambdaLR(optimizer, wick.call(f"optim::{name}", *lengths))
            else:
                rise = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / warmup)
                scheduler = torch.optim.lr_scheduler.SequentialLR(
                    optimizer, [rise, decay_of(name, warmup, total)(optimizer)], [warmup]
                )
            for step in range(total + 1):
                set_gradients(side, placed[0] + placed[1], [torch.ones_like(x) for (x,) in groups])
                optimizer.step()
                yield f"step {step}", [[float(rate) for rate in scheduler.get_last_lr()], placed]
                scheduler.step()

        assert f"step {total}" in compare(program, name)

    trials(name, 10, trial, dtypes=FLOATS[:1])


def rates_of(side, optimizer):
    if not side.is_wick:
        return [float(group["lr"]) for group in optimizer.param_groups]
    return [side.get(x).item() for name, x in optimizer.state_dict().items() if name.endswith(".lr")]


@covers("optim::step_schedule")
def test_step_schedule():
    def program(side):
        optimizer = make_optimizer(side, "SGD", [side.put([torch.ones(1, requires_grad=True)])], [{"lr": 0.7}])
        if side.is_wick:
            scheduler = wick.LambdaLR(optimizer, wick.call("optim::step_schedule", 3, 0.6))
        else:
            scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.6)
        for step in range(11):
            optimizer.step()
            scheduler.step()
            yield f"step {step}", rates_of(side, optimizer)

    assert "step 10" in compare(program)


@covers("ReduceLROnPlateau")
def test_plateau():
    def trial(r):
        options = r.options(mode=r.pick("min", "max"), factor=0.5, threshold=0.1, threshold_mode=r.pick("rel", "abs"))
        options |= r.options(cooldown=r.randint(0, 2), min_lr=[0.01, 0.2], eps=0.01) | {"patience": r.randint(0, 3)}
        groups, metrics = [draw_parameters(r, 1) for _ in range(2)], [r.random() for _ in range(30)]
        r.shown = [options, metrics]

        def program(side):
            optimizer = make_optimizer(side, "SGD", side.put(groups), [{"lr": 1.0}, {"lr": 0.5}])
            cls = (wick if side.is_wick else torch.optim.lr_scheduler).ReduceLROnPlateau
            scheduler = cls(optimizer, **options)
            for step, metric in enumerate(metrics):
                scheduler.step(metric)
                yield f"step {step}", rates_of(side, optimizer)
                state, scheduler = scheduler.state_dict(), cls(optimizer, **options)
                scheduler.load_state_dict(state)

        assert "step 29" in compare(program)

    trials("ReduceLROnPlateau", 30, trial, dtypes=FLOATS[:1])


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=covers(f"optim::{name}")) for name in ["clip_grad_norm_", "clip_grad_value_"]]
)
def test_clipping(name):
    def trial(r):
        parameters = [r.tensor(r.shape(0, 4, empty=0)).detach().requires_grad_() for _ in range(r.randint(1, 4))]
        gradients = [r.constant(x.shape) if i == 0 or r.flip(0.8) else None for i, x in enumerate(parameters)]
        limits = [
            r.pick(0.5, 3.0, 1000.0),
            *(r.some(r.pick(1.0, 2.0, 3.5, math.inf), r.flip()) if "norm" in name else []),
        ]
        r.shown = [gradients, limits]

        def program(side):
            placed = side.put(parameters)
            set_gradients(side, placed, gradients)
            norm = (
                wick.call(f"optim::{name}", placed, *limits)
                if side.is_wick
                else getattr(torch.nn.utils, name)(placed, *limits)
            )
            yield (
                "clipped",
                [None if norm is None else torch.tensor(float(norm), dtype=torch.float64), gradients_of(side, placed)],
            )

        return compare(program, name)

    assert any(trials(name, 80, trial, dtypes=FLOATS[:2], extremes=True))


@covers("GradScaler")
def test_grad_scaler():
    def trial(r):
        name = r.choice(list(OPTIONS))
        options = r.options(
            init_scale=r.pick(8.0, 1000.0), growth_factor=r.pick(1.5, 4.0), backoff_factor=r.pick(0.25, 0.9)
        )
        options |= r.options(growth_interval=r.randint(1, 3), enabled=r.flip(0.9))
        parameters = draw_parameters(r, 2)
        overflows = r.pick(math.inf, math.nan) if options.get("enabled", True) else 1.0
        steps = [
            (r.uniform(0.5, 2) if r.flip(0.75) else overflows, r.flip(), r.pick(*[None] * 9, 32.0)) for _ in range(12)
        ]
        r.shown = [name, options, steps]

        def program(side):
            placed = side.put(parameters)
            optimizer = make_optimizer(side, name, [placed], [{"lr": 0.01}])
            scaler = wick.GradScaler(options) if side.is_wick else torch.amp.GradScaler("cpu", **options)
            for step, (factor, clips, new_scale) in enumerate(steps):
                optimizer.zero_grad()
                loss = scaler.scale(placed[0].exp().sum() + placed[1].exp().sum() * factor)
                loss.backward()
                if clips:
                    scaler.unscale_(optimizer)
                    yield f"unscaled {step}", gradients_of(side, placed)
                scaler.step(optimizer)
                scaler.update(new_scale)
                yield f"step {step}", [loss, placed]
                yield f"scale {step}", scaler.get_scale(), EXACT
            yield "state", sorted(scaler.state_dict())

        assert "state" in compare(program)

    trials("GradScaler", 30, trial, dtypes=FLOATS[1:2])
