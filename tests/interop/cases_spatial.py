"""Convolutions, pooling, sliding windows and resizing."""

import math

import torch
import torch.nn.functional as F

from tests.interop.case import Case
from tests.interop.compare import EXACT


def each(r, dims, low, high):
    """One number for all spatial dimensions, or one for each."""
    return r.randint(low, high) if r.flip() else [r.randint(low, high) for _ in range(dims)]


def spread(value, dims):
    return [value] * dims if isinstance(value, int) else value


def images(r, dims, channels=None, unbatched=0.1, most=13):
    batch = [] if r.flip(unbatched) else [r.size(3, 0.02)]
    return r.tensor([*batch, channels or r.size(33), *(r.randint(r.pick(1, 5, 5), most) for _ in range(dims))])


def conv_channels(r):
    """Groups, and the inputs and outputs of each: plain, grouped or depthwise."""
    return r.pick(
        (1, r.size(70), r.size(70)),
        (1, r.size(70), r.size(70)),
        (r.size(4), r.size(17), r.size(17)),
        (r.size(33), 1, r.size(2)),
    )


def conv(r, dims, transposed=False):
    groups, inputs, outputs = conv_channels(r)
    kernel = spread(r.pick(1, 3, 3, each(r, dims, 1, 5)), dims)
    shape = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    bound = 2 / math.sqrt(inputs * math.prod(kernel))
    x = images(r, dims, groups * inputs, most=13 if dims == 2 else 70)
    tensors = [x, r.tensor(shape + kernel, between=(-bound, bound))]
    stride, padding, dilation = r.pick(1, each(r, dims, 1, 3)), each(r, dims, 0, 2), r.pick(1, each(r, dims, 1, 3))
    extra = [r.randrange(step) for step in spread(stride, dims)]
    rest = [
        r.maybe(r.tensor([groups * outputs])),
        stride,
        padding,
        *([extra, groups, dilation] if transposed else [dilation, groups]),
    ]
    return [*tensors, *(r.some(*rest) if groups == 1 else rest)]


def pool_window(r, dims):
    """The kernel's size, the stride and the padding."""
    kernel = each(r, dims, 1, 4)
    return [kernel, r.pick([], each(r, dims, 1, 3)), [r.randint(0, size // 2) for size in spread(kernel, dims)]]


def pool(r, dims, *rest):
    kernel, *window = pool_window(r, dims)
    return [images(r, dims), kernel, *r.some(*window, *rest)]


def window_options(r):
    return r.options(dilation=each(r, 2, 1, 2), padding=each(r, 2, 0, 2), stride=each(r, 2, 1, 3))


def fold(r):
    size, kernel, options = each(r, 2, 5, 11), each(r, 2, 1, 3), window_options(r)
    columns = F.unfold(torch.empty(r.size(3), r.size(9), *spread(size, 2)), kernel, **options).shape
    return [r.tensor(columns[r.flip(0.1) :]), size, kernel, options]


def interpolate(r):
    dims = 2 if r.layout == "channels_last" else r.pick(1, 2, 2, 3)
    smooth = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}[dims]
    options = {"mode": r.choice(["nearest", "nearest-exact", "area", *smooth, *smooth])} if r.flip(0.9) else {}
    if options.get("mode") in smooth:
        options |= r.options(align_corners=r.flip(), **({"antialias": r.flip()} if dims == 2 else {}))
    scales = [r.pick(2.0, 0.5, 1.0, 1.7, r.uniform(0.4, 2.5)) for _ in range(dims)]
    options |= {"size": each(r, dims, 1, 17)} if r.flip() else {"scale_factor": scales}
    return [images(r, dims, r.size(9), unbatched=0, most=13 if dims < 3 else 6), options]


def image_op(name, arguments, **how):
    return Case(name, getattr(F, name), arguments, keeps_format=True, fused=True, **how)


CASES = [
    image_op("conv1d", lambda r: conv(r, 1)),
    image_op("conv2d", lambda r: conv(r, 2)),
    image_op("conv_transpose2d", lambda r: conv(r, 2, transposed=True)),
    image_op("conv_transpose1d", lambda r: conv(r, 1, transposed=True)),
    image_op("max_pool1d", lambda r: pool(r, 1, each(r, 1, 1, 2), r.flip()), accuracy=EXACT, extremes=True),
    image_op("max_pool2d", lambda r: pool(r, 2, each(r, 2, 1, 2), r.flip()), accuracy=EXACT, extremes=True),
    image_op("avg_pool1d", lambda r: pool(r, 1, r.flip(), r.flip()), extremes=True),
    image_op("avg_pool2d", lambda r: pool(r, 2, r.flip(), r.flip(), r.pick(None, 1, 5)), extremes=True),
    image_op("adaptive_avg_pool1d", lambda r: [images(r, 1), each(r, 1, 1, 15)], extremes=True),
    image_op("adaptive_avg_pool2d", lambda r: [images(r, 2), r.pick(1, each(r, 2, 1, 15))], extremes=True),
    image_op("adaptive_max_pool1d", lambda r: [images(r, 1), each(r, 1, 1, 15)], accuracy=EXACT, extremes=True),
    image_op("pixel_shuffle", lambda r: [images(r, 2, (n := r.randint(1, 3)) ** 2 * r.size(4)), n], accuracy=EXACT),
    image_op("adaptive_max_pool2d", lambda r: [images(r, 2), each(r, 2, 1, 15)], accuracy=EXACT, extremes=True),
    image_op(
        "unfold",
        lambda r: [images(r, 2, r.size(9)), each(r, 2, 1, 3), window_options(r)],
        accuracy=EXACT,
        extremes=True,
    ),
    image_op("fold", fold, extremes=True),
    image_op("interpolate", interpolate),
]
