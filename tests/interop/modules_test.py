"""Compares each module with PyTorch's: the names of its state, its results and gradients, and its first weights."""

import functools

import pytest
import torch
from torch import nn

from tests.interop import cases_network, cases_spatial
from tests.interop.case import gradients, split_options
from tests.interop.cases_spatial import each, images, pool_window, window_options
from tests.interop.compare import EXACT, Torch, Wick, compare, gather
from tests.interop.distribution import check_same_distribution
from tests.interop.draw import FLOATS, trials
from tests.interop.headers import covers
from tests.interop.remote import wick


def activation(*arguments):
    return lambda r: (r.some(*arguments), [r.tensor()])


def linear(r):
    inputs = r.size(70)
    return [inputs, r.size(70), r.options(bias=r.flip())], [r.tensor([*r.shape(0, 2), inputs])]


def embedding(r):
    count = r.size()
    return [count, r.size(70), r.options(padding_idx=r.dim(count))], [r.indices(r.shape(0, 3), count)]


def trailing_norm(r, **more):
    x = r.tensor(r.shape(1, empty=0))
    return [x.shape[-r.randint(1, x.dim()) :], r.options(eps=0.01, elementwise_affine=r.flip(0.7), **more)], [x]


def group_norm(r):
    groups, each_group = r.size(4), r.size(9)
    x = images(r, 2, groups * each_group, unbatched=0)
    return [groups, groups * each_group, r.options(eps=0.01, affine=r.flip(0.7))], [x]


def batch_norm(r, dims):
    options = r.options(eps=0.01, momentum=r.maybe(r.random()), affine=r.flip(0.7), track_running_stats=r.flip(0.7))
    return [channels := r.size(33), options], [images(r, dims, channels, unbatched=0)]


def conv(r, dims, transposed=False):
    groups, inputs, outputs = cases_spatial.conv_channels(r)
    options = r.options(
        stride=each(r, dims, 1, 3), padding=each(r, dims, 0, 2), dilation=each(r, dims, 1, 2), bias=r.flip()
    )
    if transposed:
        options |= r.options(output_padding=r.randint(0, 1))
    else:
        options |= r.options(padding_mode=r.pick("zeros", "reflect", "replicate", "circular"))
        if "padding" not in options and r.flip():
            options["same_padding"] = True
    arguments = [
        groups * inputs,
        groups * outputs,
        each(r, dims, 1, 4),
        options | ({"groups": groups} if groups > 1 else {}),
    ]
    return arguments, [images(r, dims, groups * inputs)]


def with_same_padding(cls):
    return lambda *args, same_padding=False, **options: cls(
        *args, **options, **({"padding": "same"} if same_padding else {})
    )


def pool(r, dims, **more):
    kernel, stride, padding = pool_window(r, dims)
    return [kernel, r.options(stride=stride or kernel, padding=padding, ceil_mode=r.flip(), **more)], [images(r, dims)]


def from_op(arguments):
    """For a layer that takes the arguments of an op, but for the first."""
    return lambda r: ((drawn := arguments(r))[1:], drawn[:1])


def sequences(r, count, width, batch_first):
    """The inputs, and the options that say which keys the first sees of the last."""
    batch, lengths = r.size(4), [r.size(9) for _ in range(count)]
    leading = [batch] * r.flip(0.9)
    inputs = [r.tensor([*leading, n, width] if batch_first else [n, *leading, width], between=(-1, 1)) for n in lengths]
    return inputs, [masks(r, leading, lengths[0], n) for n in lengths]


def masks(r, leading, queries, keys):
    """The first key is never hidden, since PyTorch's layers give NaN for a query that sees none."""
    hidden = {"attn_mask": r.mask([queries, keys], 0.3), "key_padding_mask": r.mask([*leading, keys], 0.3)}
    for mask in hidden.values():
        mask[..., 0] = False
    return r.options(**(hidden if r.flip() else {name: r.constant(mask.shape) for name, mask in hidden.items()}))


def multihead_attention(r):
    heads, options = r.size(4), r.options(bias=r.flip(), batch_first=r.flip())
    (query, key), (_, context) = sequences(r, 2, width := heads * r.size(9), options.get("batch_first"))
    options |= r.options(add_bias_kv=r.flip(0.3), add_zero_attn=r.flip(0.3))
    options |= r.options(kdim=r.size(9), vdim=r.size(9)) if r.flip(0.3) else {}
    key, value = (r.tensor([*key.shape[:-1], options.get(name, width)], between=(-1, 1)) for name in ["kdim", "vdim"])
    return [width, heads, options], [query, key, value, context]


def transformer(r, inputs, stack=False):
    heads = r.size(4)
    options = {"dim_feedforward": r.size(70), "dropout": 0.0}
    # A 16-bit value near ReLU's corner would make the gradients jump.
    options |= {"activation": "gelu"} if r.dtype.itemsize == 2 or r.flip() else {}
    options |= r.options(layer_norm_eps=0.01, batch_first=r.flip(), norm_first=r.flip(), bias=r.flip())
    tensors, contexts = sequences(r, inputs, width := heads * r.pick(4, 8, 9), options.get("batch_first"))
    if r.flip(0.3):
        contexts[0] = {"is_causal": True}
    if stack:
        options = {"num_layers": r.randint(1, 2), "layer": options, **r.options(final_norm=r.flip())}
    return [width, heads, options], [*tensors, *contexts]


def stack_of(cls, layer_cls):
    def make(width, heads, num_layers, layer, final_norm=False):
        norm = (
            nn.LayerNorm(width, layer.get("layer_norm_eps", 1e-5), bias=layer.get("bias", True)) if final_norm else None
        )
        return cls(layer_cls(width, heads, **layer), num_layers, norm)

    return make


def call_pytorch(module, *inputs):
    if isinstance(module, nn.MultiheadAttention):
        return module(*inputs[:3], **inputs[3], need_weights=False)[0]
    if isinstance(module, nn.GroupNorm):
        return module(cases_network.safe_for_group_norm(*inputs))
    if isinstance(module, nn.BatchNorm2d):
        return module(cases_network.safe_for_batch_norm(*inputs))
    if not isinstance(inputs[-1], dict):
        return module(*inputs)
    tensors, contexts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    attention_masks = [context.get("attn_mask") for context in contexts]
    if contexts[0].get("is_causal"):
        first = next(part for part in module.modules() if isinstance(part, nn.MultiheadAttention))
        length = tensors[0].size(-2 if first.batch_first else 0)
        attention_masks[0] = torch.ones(length, length, dtype=torch.bool).triu(1)
    return module(*tensors, *attention_masks, *(context.get("key_padding_mask") for context in contexts))


# For each module, a function of a Draw that gives the arguments of the constructor and those of forward().
MODULES = {
    **dict.fromkeys(
        ["Identity", "ReLU", "ReLU6", "SiLU", "SELU", "Mish", "Tanh", "Sigmoid", "Hardsigmoid", "Hardswish"],
        activation(),
    ),
    "GELU": activation("tanh"),
    "LeakyReLU": activation(0.3),
    "ELU": activation(0.5),
    "Softplus": activation(2.0, 3.0),
    "Softmax": lambda r: ([r.dim((x := r.tensor()).dim())], [x]),
    "LogSoftmax": lambda r: ([r.dim((x := r.tensor()).dim())], [x]),
    "Flatten": lambda r: (r.some(r.randint(0, 1), r.pick(1, 2, -1)), [r.tensor(r.shape(3))]),
    "Linear": linear,
    "Embedding": embedding,
    "LayerNorm": lambda r: trailing_norm(r, bias=r.flip()),
    "RMSNorm": trailing_norm,
    "GroupNorm": group_norm,
    "BatchNorm1d": lambda r: batch_norm(r, r.randint(0, 1)),
    "BatchNorm2d": lambda r: batch_norm(r, 2),
    "Conv1d": lambda r: conv(r, 1),
    "Conv2d": lambda r: conv(r, 2),
    "ConvTranspose2d": lambda r: conv(r, 2, transposed=True),
    "MaxPool1d": lambda r: pool(r, 1, dilation=r.randint(1, 2)),
    "MaxPool2d": lambda r: pool(r, 2, dilation=each(r, 2, 1, 2)),
    "AvgPool1d": lambda r: pool(r, 1, count_include_pad=r.flip()),
    "AvgPool2d": lambda r: pool(r, 2, count_include_pad=r.flip()),
    "AdaptiveAvgPool1d": lambda r: ([each(r, 1, 1, 9)], [images(r, 1)]),
    "AdaptiveAvgPool2d": lambda r: ([each(r, 2, 1, 9)], [images(r, 2)]),
    "AdaptiveMaxPool2d": lambda r: ([each(r, 2, 1, 9)], [images(r, 2)]),
    "Unfold": lambda r: ([each(r, 2, 1, 3), window_options(r)], [images(r, 2)]),
    "Fold": from_op(cases_spatial.fold),
    "Upsample": from_op(
        lambda r: [(drawn := cases_spatial.interpolate(r))[0], {k: v for k, v in drawn[1].items() if k != "antialias"}]
    ),
    "MultiheadAttention": multihead_attention,
    "TransformerEncoderLayer": lambda r: transformer(r, 1),
    "TransformerDecoderLayer": lambda r: transformer(r, 2),
    "TransformerEncoder": lambda r: transformer(r, 1, stack=True),
    "TransformerDecoder": lambda r: transformer(r, 2, stack=True),
}
IN_PYTORCH = {
    "Conv1d": with_same_padding(nn.Conv1d),
    "Conv2d": with_same_padding(nn.Conv2d),
    "Upsample": lambda scale_factor=None, **options: nn.Upsample(
        scale_factor=scale_factor and tuple(scale_factor), **options
    ),
    "TransformerEncoder": stack_of(nn.TransformerEncoder, nn.TransformerEncoderLayer),
    "TransformerDecoder": stack_of(nn.TransformerDecoder, nn.TransformerDecoderLayer),
}


def make(side, name, *arguments):
    if side.is_wick:
        return wick.call(name, *arguments)
    positional, options = split_options(arguments)
    return (IN_PYTORCH.get(name) or getattr(nn, name))(*positional, **options)


def load_random_state(side, module, r):
    """The same state on each side, in the trial's dtype."""

    def random_like(name, x):
        if not x.is_floating_point():
            return torch.tensor(r.randint(0, 5))
        bound = 2 * max(x[0].numel(), 1) ** -0.5 if x.dim() > 1 else 1
        return r.constant(x.shape, (0.5, 2) if name.endswith("running_var") else (-bound, bound))

    module.to(dtype=side.dtype(r.dtype))
    if "state" not in r.notes:
        r.notes["state"] = {name: random_like(name, x) for name, x in module.state_dict().items()}
    module.load_state_dict(side.put(r.notes["state"]), True)


def run_module(side, module, inputs, r, forward=None):
    """Two passes in training and one in evaluation."""
    yield "parameters", [(name, list(side.get(x).shape)) for name, x in dict(module.named_parameters()).items()]
    yield "first buffers", dict(module.named_buffers()), EXACT
    load_random_state(side, module, r)
    placed = side.put(inputs)
    forward = forward or (module.forward if side.is_wick else functools.partial(call_pytorch, module))
    leaves = [x for x in gather(placed, side.Tensor) if side.get(x).requires_grad] + list(module.parameters())
    for step in ["training", "more training", "evaluation"]:
        module.train(step != "evaluation")
        result = forward(*placed)
        yield step, result
        yield f"gradients in {step}", gradients(side, result, leaves, step)
        yield f"state after {step}", dict(module.state_dict())


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name)) for name in MODULES])
def test_module(name):
    def trial(r):
        arguments, inputs = r.shown = MODULES[name](r)

        def program(side):
            if name == "Hardsigmoid":
                side.dtype(torch.float32)  # see Case.float_constant
            yield from run_module(side, make(side, name, *arguments), inputs, r)

        return "state after evaluation" in compare(program, name)

    # Each op is compared in 16 bits. In a whole transformer, that would only measure how the roundings add up.
    finished = trials(name, 30, trial, dtypes=FLOATS[:2] if "Transformer" in name or "Attention" in name else FLOATS)
    assert sum(finished) >= len(finished) / 3


def recurrent(r, name):
    """The arguments of the constructor, an input, and a state or none."""
    inputs, hidden, batch, options = r.size(9), r.randint(3, 9), r.size(4), r.options(bias=r.flip())
    options |= r.options(nonlinearity="relu") if name.startswith("RNN") else {}
    leading = shape = [batch]
    if not name.endswith("Cell"):
        options |= r.options(num_layers=r.randint(1, 3), batch_first=r.flip(), bidirectional=r.flip())
        options |= r.options(proj_size=2) if name == "LSTM" else {}
        shape = [batch, r.size(5)][:: 1 if options.get("batch_first") else -1]
        leading = [options.get("num_layers", 1) * (1 + options.get("bidirectional", False)), batch]
    sizes = {"h": options.get("proj_size", hidden)} | ({"c": hidden} if name.startswith("LSTM") else {})
    state = {key: r.tensor([*leading, size]) for key, size in sizes.items()} if r.flip() else {}
    return [inputs, hidden, options], [r.tensor([*shape, inputs]), state]


RECURRENT = [kind + cell for kind in ["RNN", "LSTM", "GRU"] for cell in ["", "Cell"]]


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name)) for name in RECURRENT])
def test_recurrent(name):
    def trial(r):
        arguments, inputs = r.shown = recurrent(r, name)

        def program(side):
            module = make(side, name, *arguments)

            def forward(x, state):
                if not side.is_wick:
                    state = tuple(state.values()) if "c" in state else state.get("h")
                return gather(module(x, state), side.Tensor)

            yield from run_module(side, module, inputs, r, forward)

        assert "state after evaluation" in compare(program, name)

    trials(name, 20, trial, dtypes=FLOATS[:2])


@pytest.mark.parametrize("name", ["Linear", "BatchNorm2d", "Tanh"])
def test_a_layer_with_an_epilogue(name):
    def trial(r):
        arguments, inputs = r.shown = MODULES[name](r)
        shape = [*inputs[0].shape[:-1], arguments[1]] if name == "Linear" else inputs[0].shape
        epilogue = cases_network.epilogue(r, shape)

        def program(side):
            layer = make(side, name, *arguments)

            def composed(x, rest):
                return cases_network.apply_epilogue(call_pytorch(layer, x), **rest)

            forward = layer.forward_with if side.is_wick else composed
            yield from run_module(side, layer, [*inputs, epilogue], r, forward)

        return "state after evaluation" in compare(program, name)

    assert any(trials(f"{name} with an epilogue", 20, trial, dtypes=FLOATS[:2]))


@pytest.mark.parametrize("name", [pytest.param(name, marks=covers(name)) for name in ["Sequential", "ModuleList"]])
def test_container(name):
    def trial(r):
        widths = r.shown = [r.randint(8, 20) for _ in range(3)]
        x = r.tensor([9, widths[0]])

        def program(side):
            whole = make(side, name)
            layers = [
                make(side, *layer)
                for layer in [("Linear", *widths[:2]), ("Tanh",), ("LayerNorm", widths[1]), ("Linear", *widths[1:])]
            ]
            for layer in layers:
                (whole.push_back if side.is_wick else whole.append)(layer)
            in_turn = functools.partial(functools.reduce, lambda y, layer: layer(y), layers)
            yield from run_module(side, whole, [x], r, whole.forward if name == "Sequential" else in_turn)
            state = {key: value for key, value in r.notes["state"].items() if key != "2.bias"} | {"other": x}
            yield "keys that do not match", list(whole.load_state_dict(side.put(state), False))
            whole.load_state_dict(side.put(state), True)

        assert "keys that do not match" in compare(program, name)

    trials(name, 5, trial, dtypes=FLOATS[:2])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Linear", [30, 400]),
        ("Embedding", [50, 40, {"padding_idx": 3}]),
        ("Conv1d", [12, 400, 5, {"groups": 2}]),
        ("Conv2d", [6, 400, [3, 2]]),
        ("ConvTranspose2d", [6, 400, 3, {"groups": 2}]),
        ("LayerNorm", [[3, 4]]),
        ("RMSNorm", [5]),
        ("GroupNorm", [2, 6]),
        ("BatchNorm1d", [5]),
        ("BatchNorm2d", [5]),
        ("MultiheadAttention", [64, 4]),
        ("MultiheadAttention", [64, 4, {"kdim": 30, "add_bias_kv": True}]),
        ("LSTM", [30, 40, {"proj_size": 20}]),
        ("TransformerEncoderLayer", [64, 4]),
        ("TransformerDecoderLayer", [64, 4]),
        ("TransformerEncoder", [64, 4, {"num_layers": 2, "layer": {"dim_feedforward": 100}, "final_norm": True}]),
        ("TransformerDecoder", [64, 4, {"num_layers": 2, "layer": {"dim_feedforward": 100}}]),
    ],
)
def test_first_weights(name, arguments):
    torch.manual_seed(0)
    wick.manual_seed(0)
    ours = [Wick().get(make(Wick(), name, *arguments).state_dict()) for _ in range(8)]
    theirs = [make(Torch(), name, *arguments).state_dict() for _ in range(8)]
    assert ours[0].keys() == theirs[0].keys()
    for key in theirs[0]:
        check_same_distribution(*(torch.stack([state[key] for state in states]) for states in (ours, theirs)), key)


@covers("KeyValueCache")
def test_attention_with_a_cache_is_causal_attention():
    def trial(r):
        x = r.shown = r.constant([r.size(4), 7, 12])
        order = r.indices([r.size(4)], len(x))

        def program(side):
            attention = make(side, "MultiheadAttention", 12, 3, {"batch_first": True})
            load_random_state(side, attention, r)
            early, late = side.put([x[:, :4], x[order][:, 4:]])
            if side.is_wick:
                wick.set_grad_enabled(False)
                context = {"is_causal": True, "cache": wick.KeyValueCache()}
                attention(early, early, early, context)
                context["cache"].select(side.put(order))
                y = attention(late, late, late, context)
                wick.set_grad_enabled(True)
            else:
                whole = torch.cat([early[order], late], 1)
                y = attention(whole, whole, whole, attn_mask=torch.ones(7, 7, dtype=torch.bool).triu(1))[0][:, 4:]
            yield "the later tokens", y

        assert compare(program)

    trials("cache", 10, trial, dtypes=FLOATS[:2])


@covers("packed_attention", "Packing")
def test_packed_attention_is_attention_within_each_sequence():
    def trial(r):
        count = r.size(5)
        queries, keys = ([r.size(33) for _ in range(count)] for _ in range(2))
        inputs = cases_network.heads(r, [], sum(queries), sum(keys), r.size(3), swap=True)
        options = r.options(causal=r.pick("top_left", "bottom_right"), scale=0.3)
        r.shown = [inputs, queries, keys, options]

        def program(side):
            placed = side.put([x.detach().requires_grad_() for x in inputs])
            if side.is_wick:
                y = wick.packed_attention(*placed, wick.Packing(queries), wick.Packing(keys), options)
            else:
                parts = [
                    x.transpose(0, 1).split(lengths, 1)
                    for x, lengths in zip(placed, [queries, keys, keys], strict=True)
                ]
                y = torch.cat([cases_network.attend(*one, **options) for one in zip(*parts, strict=True)], 1).transpose(
                    0, 1
                )
            yield "result", y
            yield "gradients", gradients(side, y, placed, "packed")

        assert "gradients" in compare(program)

    trials("packed_attention", 40, trial, dtypes=FLOATS)
