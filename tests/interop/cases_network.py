"""Matrix products, attention, norms and losses."""

import math

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from tests.interop.case import Case

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}


def matmul(r):
    batch, (m, k, n) = [min(size, 3) for size in r.shape(0, 2)], (r.size(70, 0.03) for _ in range(3))
    return [r.tensor([k] if r.flip(0.15) else r.narrower(batch) + sizes) for sizes in ([m, k], [k, n])]


def epilogue(r, shape):
    # A value that rounds to the other side of ReLU's corner has another gradient, so only float64 goes through it.
    activations = [name for name in ACTIVATIONS if name != "relu" or r.dtype == torch.float64 and r.values == "smooth"]
    return r.options(activation=r.choice(activations), residual=r.tensor(r.narrower(shape)))


def apply_epilogue(y, activation="none", residual=None):
    y = ACTIVATIONS[activation](y)
    return y if residual is None else y + residual


def linear(r):
    leading, inputs, outputs = [min(size, 9) for size in r.shape(0, 3)], r.size(70, 0.03), r.size(70, 0.03)
    tensors = [r.tensor([*leading, inputs]), r.tensor([outputs, inputs], between=(-0.5, 0.5))]
    return [*tensors, *r.some(r.maybe(r.tensor([outputs])), epilogue(r, [*leading, outputs]))]


def heads(r, leading, queries, keys, groups, swap=False):
    """Query, key and value of [..., heads, tokens, size], or with `swap` of [tokens, heads, size]."""
    shared, size = r.size(3), r.size(70)
    shapes = [(shared * groups, queries, size), (shared, keys, size), (shared, keys, r.pick(size, size, r.size(70)))]
    return [r.tensor([*leading, *((n, h) if swap else (h, n)), d], between=(-2, 2)) for h, n, d in shapes]


def attention_mask(r, query, key):
    shape = [*r.narrower(query.shape[:-2]), query.size(-2), key.size(-2)]
    return r.mask(shape, 0.7) if r.flip() else r.constant(shape)


def attention(r):
    query, key, value = heads(r, [r.size(2) for _ in range(r.randint(0, 2))], r.size(70), r.size(70), r.size(3))
    causal = r.pick("none", "top_left", "bottom_right")
    return [query, key, value, r.options(mask=attention_mask(r, query, key), causal=causal, scale=r.uniform(0.05, 0.5))]


@sdpa_kernel(SDPBackend.MATH)
def torch_attention(query, key, value, mask=None, dropout=0.0, is_causal=False, scale=None):
    grouped = min(key.dim(), value.dim()) > 2 and key.numel() * value.numel() > 0  # with no heads, it would crash
    return F.scaled_dot_product_attention(query, key, value, mask, dropout, is_causal, scale=scale, enable_gqa=grouped)


def attend(query, key, value, mask=None, causal="none", scale=None):
    if causal != "none":
        queries, keys = query.size(-2), key.size(-2)
        seen = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries if causal == "bottom_right" else 0)
        mask = seen if mask is None else mask & seen if mask.dtype == torch.bool else torch.where(seen, mask, -math.inf)
    return torch_attention(query, key, value, mask, scale=scale)


def scaled_dot_product_attention(r):
    query, key, value = heads(r, [r.size(2) for _ in range(r.randint(0, 2))], r.size(70), r.size(70), 1)
    mask, is_causal = r.pick((None, False), (None, True), (attention_mask(r, query, key), False))
    return [query, key, value, *r.some(mask, 0.0, is_causal, r.maybe(r.uniform(0.05, 0.5)))]


def normalized(r, tensors):
    x = r.tensor(r.shape(1))
    shape = x.shape[-r.randint(1, x.dim()) :]
    return [x, shape, *r.some(*(r.maybe(r.tensor(shape)) for _ in range(tensors)), r.pick(1e-3, 0.1))]


def channels_second(r, channels):
    rank = 4 if r.layout == "channels_last" else r.randint(2, 5)
    return r.tensor([r.size(5, 0.02), channels, *(r.size(9 if rank < 5 else 4) for _ in range(rank - 2))])


def group_norm(r):
    groups = r.size(4)
    x = channels_second(r, channels := groups * r.size(17))
    return [x, groups, *r.some(r.maybe(r.tensor([channels])), r.maybe(r.tensor([channels])), r.pick(1e-3, 0.1))]


def safe_for_group_norm(x):
    """PyTorch 2.13's backward pass crashes on a channels-last input that needs no gradient."""
    return x if x.requires_grad else x.contiguous()


def torch_group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    if weight is None and bias is not None:
        weight = torch.ones_like(bias)  # PyTorch's backward pass needs one
    y = F.group_norm(safe_for_group_norm(x), groups, weight, bias, eps)
    channels_last = x.is_contiguous(memory_format=torch.channels_last)
    return y.contiguous(memory_format=torch.channels_last) if channels_last else y


def batch_norm(r):
    x = channels_second(r, channels := r.size(70))
    dtype = torch.float32 if r.dtype.is_floating_point and r.dtype.itemsize == 2 and r.flip() else r.dtype
    affine = [r.maybe(r.tensor([channels], dtype)) for _ in range(2)]
    running = [r.tensor([channels], dtype, between, grad=False) for between in [(-1, 1), (0.5, 4)]]
    running = running if r.flip(0.8) else [None, None]
    return [x, *affine, *running, r.flip(0.6), *r.some(r.random(), r.pick(1e-3, 0.1), epilogue(r, x.shape))]


def safe_for_batch_norm(x):
    """PyTorch 2.13's gradient is wrong for one channels-last image whose unused batch stride is unusual."""
    return x.clone(memory_format=torch.channels_last) if x.is_contiguous(memory_format=torch.channels_last) else x


def torch_batch_norm(x, weight, bias, mean, var, training, momentum=0.1, eps=1e-5, **epilogue):
    weight = weight if weight is None else weight.contiguous()  # PyTorch 2.13's backward pass ignores its stride
    return apply_epilogue(
        F.batch_norm(safe_for_batch_norm(x), mean, var, weight, bias, training, momentum, eps), **epilogue
    )


def instance_norm(r):
    x = r.tensor([r.size(3), channels := r.size(9), *(r.randint(2, 7) for _ in range(r.randint(1, 3)))])
    running = [r.constant([channels], between) for between in [(-1, 1), (0.5, 4)]] if r.flip() else [None, None]
    affine = [r.maybe(r.tensor([channels])) for _ in range(2)]
    return [x, *r.some(*affine)] if r.flip(0.2) else [x, *affine, *running, *r.some(r.flip(0.7), r.random(), 0.1)]


def torch_instance_norm(x, weight=None, bias=None, mean=None, var=None, *rest):
    y = F.instance_norm(x, mean, var, weight, bias, *rest)
    if y.requires_grad:
        y.register_hook(lambda dy: dy.clone(memory_format=torch.contiguous_format))  # see safe_for_batch_norm()
    return y


def prelu(r):
    return [channels_second(r, channels := r.size(9)), r.tensor([r.pick(1, channels)])]


def normalize(r):
    """A vector of one element would have a gradient of zero, which leaves only rounding errors to compare."""
    x = r.tensor([size + 1 for size in r.shape(2, 4, empty=0)])
    return [x, r.options(p=r.pick(1.0, 3.0), eps=0.3) | {"dim": r.dim(x.dim())}]


def triplets(r):
    shape = r.shape(1, 3, empty=0)
    options = r.options(margin=r.pick(0.3, 3.0), p=r.pick(1.0, 3.0), eps=0.01, swap=r.flip(), reduction=reduction(r))
    return [*(r.tensor(shape) for _ in range(3)), options]


def einsum(r):
    equation = r.pick("ij,jk->ik", "bij,bkj->bik", "ij,j", "i,j->ji", "ijk->ki", "bi,ij,bj->b", "ij,ij->")
    sizes = {letter: r.size(9) for letter in "bijk"}
    return [equation, [r.tensor([sizes[letter] for letter in term]) for term in equation.split("->")[0].split(",")]]


def renorm(r):
    rows = r.size()
    return [r.constant([rows, r.size(9)]), r.indices(r.shape(1, 2), rows), r.pick(0.7, 3.1), r.pick(1.0, 2.0)]


def reduction(r):
    return r.pick("none", "mean", "sum")


def classes(r, **more):
    count = r.size(70)
    x = r.tensor([count]) if r.flip(0.1) else channels_second(r, count)
    targets = r.indices(x.shape[:1] + x.shape[2:] if x.dim() > 1 else [], count)
    weight = r.constant([count], (0.1, 2))
    options = r.options(ignore_index=r.randrange(-1, count), reduction=reduction(r), weight=weight, **more)
    return [x, targets.masked_fill(r.mask(targets.shape, 0.2), options.get("ignore_index", -100)), options]


def classes_or_probabilities(r):
    x, targets, options = classes(r, label_smoothing=r.pick(0.1, 0.5, 1.0))
    if r.flip(0.75):
        return [x, targets, options]
    return [
        x,
        r.tensor(x.shape, between=(0, 1)),
        {name: value for name, value in options.items() if name != "ignore_index"},
    ]


def pair(r, *rest):
    shape = r.shape()
    return [r.tensor(shape), r.tensor(shape), *r.some(reduction(r), *rest)]


def probabilities(r, shape, target=True):
    """On the grid, some are 0 or 1. PyTorch's gradient for a target is then not finite."""
    if r.values != "grid" or not r.dtype.is_floating_point:
        return r.tensor(shape, between=(0.01, 0.99))
    return ((r.constant(shape, (0, 1)) * 4).round() / 4).requires_grad_(not target)


def kl_div(r):
    shape = r.shape()
    return [r.tensor(shape), probabilities(r, shape), *r.some(reduction(r), r.flip())]


def binary(r, logits):
    shape = r.shape()
    weights = [r.maybe(r.constant(r.narrower(shape), (0.1, 2))) for _ in range(1 + logits)]
    return [
        r.tensor(shape) if logits else probabilities(r, shape, target=False),
        probabilities(r, shape),
        *r.some(*weights, reduction(r)),
    ]


def huber_loss(x, y, *rest):
    """PyTorch promotes the dtypes in its other losses, but not in this one."""
    return F.huber_loss(x.to(dtype := torch.result_type(x, y)), y.to(dtype), *rest)


def named(function, *names):
    """PyTorch's function, taking the arguments after the first two in this order."""
    return lambda x, y, *rest: function(x, y, **dict(zip(names, rest, strict=False)))


CASES = [
    Case("matmul", torch.matmul, matmul),
    Case(
        "apply_epilogue",
        apply_epilogue,
        lambda r: [x := r.tensor(), {"activation": "relu", **epilogue(r, x.shape)}],
        fused=True,
    ),
    Case("linear", lambda *tensors, **epilogue: apply_epilogue(F.linear(*tensors), **epilogue), linear, fused=True),
    Case("attention", attend, attention, fused=True),
    Case("scaled_dot_product_attention", torch_attention, scaled_dot_product_attention, fused=True),
    Case("layer_norm", F.layer_norm, lambda r: normalized(r, 2), fused=True),
    Case("rms_norm", F.rms_norm, lambda r: normalized(r, 1), fused=True),
    Case("group_norm", torch_group_norm, group_norm, keeps_format=True, fused=True),
    Case("batch_norm", torch_batch_norm, batch_norm, keeps_format=True, fused=True),
    Case("instance_norm", torch_instance_norm, instance_norm, fused=True),
    Case("normalize", F.normalize, normalize),
    Case("prelu", F.prelu, prelu),
    Case("einsum", torch.einsum, einsum),
    Case("embedding_renorm_", torch.embedding_renorm_, renorm),
    Case("triplet_margin_loss", F.triplet_margin_loss, triplets),
    Case("cross_entropy", F.cross_entropy, classes_or_probabilities, fused=True),
    Case("nll_loss", lambda x, *rest, **options: F.nll_loss(x.contiguous(), *rest, **options), classes, extremes=True),
    Case("mse_loss", named(F.mse_loss, "reduction"), pair, extremes=True),
    Case("l1_loss", named(F.l1_loss, "reduction"), pair, extremes=True),
    Case("huber_loss", huber_loss, lambda r: pair(r, r.pick(0.5, 2.0)), extremes=True),
    Case(
        "smooth_l1_loss",
        named(F.smooth_l1_loss, "reduction", "beta"),
        lambda r: pair(r, r.pick(0.0, 0.5, 2.0)),
        extremes=True,
    ),
    Case("kl_div", named(F.kl_div, "reduction", "log_target"), kl_div),
    Case(
        "binary_cross_entropy",
        named(F.binary_cross_entropy, "weight", "reduction"),
        lambda r: binary(r, False),
        float_constant=True,
    ),
    Case(
        "binary_cross_entropy_with_logits",
        named(F.binary_cross_entropy_with_logits, "weight", "pos_weight", "reduction"),
        lambda r: binary(r, True),
    ),
]
