"""Holds ONNX's shape and indexing operators against ONNX Runtime, over old opsets, all types and empty tensors."""

from itertools import product

import numpy as np
import pytest

from onnx import TensorProto
from tests.interop.onnx_cases import Weight, check, graph, make_node, one_node, reference

DTYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.int8, np.uint8, np.bool_]
MOST, LEAST = 2**63 - 1, -(2**63)


@pytest.fixture
def draw():
    """Small whole numbers, which every type holds exactly."""
    rng = np.random.default_rng(0)

    def values(*shape, dtype=np.float32, low=0, high=100):
        return np.asarray(rng.integers(low, 2 if dtype == np.bool_ else high, shape)).astype(dtype)

    return values


def ints(*values):
    return np.array(values, np.int64)


def channels_last(case):
    """The same case, with its first input made by a Transpose from [N, ..., C]."""
    (node,), inputs = case.model.graph.node, dict(case.runs[0])
    x = inputs.pop("x0")
    first = make_node("Transpose", ["stored"], ["x0"], perm=[0, x.ndim - 1, *range(1, x.ndim - 1)])
    inputs = {"stored": np.moveaxis(x, 1, -1).copy(), **inputs}
    opset = case.model.opset_import[0].version
    return graph([first, node], inputs, list(node.output), opset=opset, title="channels-last " + case.title)


def test_shapes(tmp_path, draw):
    x, none = draw(2, 1, 3, 1), draw(2, 0, 3)
    cases = [one_node("Shape", x, start=a, end=b) for a, b in product([-9, -1, 0, 2, 9], repeat=2)]
    cases += [one_node(name, y, opset=11) for name in ("Shape", "Size", "Identity") for y in (x, none, draw())]
    cases += [one_node("Reshape", x, ints(*s), opset=11) for s in [(-1,), (0, -1), (0, 0, 0), (3, 0, 2)]]
    cases += [one_node("Reshape", none, ints(0, 7), allowzero=1), one_node("Reshape", none, ints(3, 0, 5))]
    cases += [one_node("Reshape", draw(1, 1), ints()), one_node("Reshape", x, ints(2, 3)).then(x, ints(3, 2))]
    cases += [one_node("Flatten", y, axis=a) for y in (x, none) for a in range(-y.ndim, y.ndim + 1)]
    for axes in [(1,), (-1,), (3, 1), (-3, -1)]:
        for name in ("Squeeze", "Unsqueeze"):
            cases += [one_node(name, x, axes=axes, opset=11), one_node(name, x, Weight(ints(*axes)), opset=13)]
    cases += [one_node("Squeeze", x, opset=opset) for opset in (11, 13)]
    cases += [one_node("Unsqueeze", draw(), np.int64(0)), one_node("Unsqueeze", none, ints(4, 0))]
    cases += [one_node("Transpose", x), one_node("Transpose", none, perm=[1, 2, 0]), one_node("Transpose", draw())]
    cases += [one_node("Expand", x, ints(*s)) for s in [(), (4,), (1, 1), (2, 1, 5, 1, 0), (0, 3, 2)]]
    cases += [one_node("Tile", x, ints(*s)) for s in [(1, 1, 1, 1), (2, 3, 2, 1), (1, 0, 2, 2)]]
    for dtype in DTYPES:
        y = draw(2, 3, dtype=dtype)
        cases += [one_node("Tile", y, ints(2, 2)).gives(np.tile(y, 2 * [2])), one_node("Expand", y, ints(2, 1, 1))]
        cases += [one_node("ConstantOfShape", ints(*s), value=draw(1, dtype=dtype)) for s in [(), (2, 3), (2, 0)]]
    image = draw(2, 18, 6, 3)
    moves = [one_node("DepthToSpace", image, blocksize=3, mode=mode, opset=11) for mode in ("DCR", "CRD")]
    moves += [one_node("SpaceToDepth", image, blocksize=3), one_node("Reshape", image, ints(2, -1, 3))]
    cases += [*moves, *map(channels_last, moves)]
    cases += [one_node("SpaceToDepth", image, blocksize=3, mode="CRD", opset=28).by(reference)]
    check(tmp_path, cases, rtol=0, atol=0)


def test_ranges_and_triangles(tmp_path, draw):
    bounds = [(0, 5, 1), (5, 0, -2), (3, 3, 1), (4, 1, 1), (1, 4, -1), (-7, 9, 5)]
    cases = [one_node("Range", *map(t, b)) for t in (np.int32, np.int64, np.float32, np.float64) for b in bounds]
    cases += [one_node("Range", *map(np.float32, (0.5, 2.1, 0.25)))]
    cases += [one_node("Range", *map(np.int64, (MOST - 5, MOST, 2))).gives(ints(MOST - 5, MOST - 3, MOST - 1))]
    for k in (-9, -1, 0, 2, 9):
        cases += [one_node("EyeLike", draw(3, 4), k=k), one_node("EyeLike", draw(4, 2), k=k, dtype=TensorProto.INT64)]
        cases += [one_node("Trilu", draw(*s), np.int64(k), upper=u) for u in (0, 1) for s in [(2, 3, 5), (0, 2)]]
    check(tmp_path, cases, rtol=0, atol=0)


def test_slices(tmp_path, draw):
    x = draw(7)
    ends = [LEAST, -8, -7, -2, 0, 3, 7]
    cases = [one_node("Slice", x, *map(ints, row)) for row in product([*ends, MOST], ends, [0], [-3, -1, 2])]
    cases += [one_node("Slice", x, *map(ints, (3, b, 0, s))).gives(x[3:4]) for b, s in [(MOST, MOST), (LEAST, LEAST)]]
    y = draw(2, 4, 5, 6)
    wide = [
        one_node("Slice", y, ints(1, -1), ints(MOST, 0), ints(1, -1), ints(2, -2)),
        one_node("Slice", y, *np.array([[0, 1], [1, 3]], np.int32), opset=11),
        one_node("Slice", y, ints(1), ints(0), None, ints(-1)),
        one_node("Slice", y, starts=[1, 2], ends=[3, 99], axes=[1, 3], opset=9),
        one_node("Split", y, outputs=2, axis=1, opset=11),
        one_node("Split", y, outputs=3, axis=-1, split=[1, 0, 5], opset=11),
        one_node("Split", y, ints(3, 1), outputs=2, axis=-3, opset=13),
        one_node("Split", y, outputs=3, axis=2, num_outputs=3),
        *(one_node("Concat", y, y + 1, y.take([], axis), y.take([0], axis), axis=axis) for axis in range(-4, 4)),
    ]
    cases += [*wide, *map(channels_last, wide), one_node("Slice", draw(0, 2), ints(-1), ints(-9), ints(0), ints(-1))]
    cases += [one_node("Concat", draw(2, 1, dtype=t), draw(2, 3, dtype=t), axis=1, opset=11) for t in DTYPES]
    check(tmp_path, cases, rtol=0, atol=0)


def test_padding(tmp_path, draw):
    x, row = draw(2, 3, 4, 5), draw(3)
    cases = []
    for mode in ("constant", "reflect", "edge", "wrap"):
        some = [
            one_node("Pad", x, ints(1, 2, 0, 3, 0, 1, 2, 1), mode=mode),
            one_node("Pad", x, ints(2, 1, 0, 2), np.float32(-1), ints(-1, 1), mode=mode),
            one_node("Pad", x[0], ints(0, 1, 2, 1, 0, 1), mode=mode),
        ]
        cases += [*some, *map(channels_last, some)]
        cut = np.pad(x[:, :, 1:, :-2], [(0, 0), (0, 0), (0, 2), (1, 0)], mode)
        cases += [one_node("Pad", x, ints(0, 0, -1, 1, 0, 0, 2, -2), mode=mode).gives(cut)]
        cases += [one_node("Pad", y, ints(7, 8), mode=mode).gives(np.pad(y, (7, 8), mode)) for y in (row, row[:1])]
    for dtype in DTYPES:
        y, value = draw(2, 3, dtype=dtype), dtype(1)
        cases += [one_node("Pad", y, ints(1, 1, 1, 1), value, opset=13).gives(np.pad(y, 1, constant_values=value))]
    cases += [
        one_node("Pad", draw(0, 2), ints(1, 0, 1, 1), np.float32(7), opset=11),
        one_node("Pad", ints(1), ints(1, 0), np.int64(MOST)),
        one_node("Pad", row, ints(-4, 3)).gives(np.zeros(2, np.float32)),
        one_node("Pad", row, ints(3, -4)).gives(np.zeros(2, np.float32)),
        one_node("Pad", row, ints(-1, -2)).gives(row[:0]),
        one_node("Pad", x[0, 0], pads=[1, 0, 0, 2], value=1.5, opset=10),
        one_node("CenterCropPad", x, ints(5, 2, 1, 8), opset=18),
        one_node("CenterCropPad", x, ints(2, 7), axes=[-1, 2], opset=18),
    ]
    check(tmp_path, cases, rtol=0, atol=0)


def test_gathers(tmp_path, draw):
    x = draw(3, 4, 5)
    cases = []
    for axis, dtype in product(range(-3, 3), (np.int32, np.int64)):
        places = [draw(*shape, dtype=dtype, low=-3, high=3) for shape in [(), (4,), (2, 3), (0, 2), (2, 3, 2)]]
        cases += [one_node("Gather", x, i, axis=axis, opset=11).then(x, -1 - i) for i in places]
        cases += [one_node("GatherElements", x, places[-1], axis=axis)]
    cases += [one_node("Gather", draw(3, 2, dtype=dtype), ints(2, -3)) for dtype in DTYPES]
    for batch, shape in [(0, (2,)), (0, (2, 2, 3)), (0, (0, 1)), (1, (3, 1)), (1, (3, 2, 2)), (2, (3, 4, 2, 1))]:
        cases += [one_node("GatherND", x, draw(*shape, dtype=np.int64, low=-3, high=3), batch_dims=batch)]
    for axis in (-3, -1, 0, 1):
        cases += [one_node("OneHot", ints([0, -1, 4], [-4, -5, 2]), np.int64(4), np.float32([2, 5]), axis=axis)]
    cases += [
        one_node("OneHot", np.float32([1.7, 0]), np.float32([3.2]), np.float32([0, 1])),
        one_node("ReverseSequence", x, ints(3, 1, 2, 3)),
        one_node("ReverseSequence", x, ints(4, 1, 2), batch_axis=0, time_axis=1),
    ]
    check(tmp_path, cases, rtol=0, atol=0)


def test_scatters(tmp_path, draw):
    cases = []
    for dtype, reduction in product((np.float32, np.int32), ("add", "mul", "max", "min", "mean")):
        x = draw(3, 4, 2, dtype=dtype, low=-4, high=4)
        opset = 29 if reduction == "mean" else 18
        some = []
        for axis in (0, -2, 2):
            places, updates = draw(3, 3, 2, dtype=np.int64, low=-2, high=2), draw(3, 3, 2, dtype=dtype, low=-3, high=4)
            some += [one_node("ScatterElements", x, places, updates, axis=axis, reduction=reduction, opset=opset)]
        for shape in [(5, 1), (2, 4, 2), (9, 3), (3,), (0, 2)]:
            places = draw(*shape, dtype=np.int64, low=-2, high=2)
            updates = draw(*shape[:-1], *x.shape[shape[-1] :], dtype=dtype, low=-3, high=4)
            some += [one_node("ScatterND", x, places, updates, reduction=reduction, opset=opset)]
        cases += [case.by(reference) if reduction == "mean" else case for case in some]
    for dtype in DTYPES:
        x, updates = draw(3, 2, dtype=dtype), draw(2, 2, dtype=dtype)
        cases += [one_node("ScatterND", x, ints([-1], [0]), updates, opset=11)]
        cases += [one_node("ScatterElements", x, ints([-1, 0], [0, 1]), updates, opset=11)]
    x, updates = draw(2, 3), draw(4, 2, 3)
    cases += [one_node("ScatterND", x, ints().reshape(4, 0), updates, reduction="add").gives(x + updates.sum(0))]
    cache = draw(2, 3, 5, 4)
    for axis, mode in product((1, -2, 3), ("linear", "circular")):
        update, starts = cache.take([0, 1], axis) + 100, ints(1, 0) if mode == "linear" else ints(4, 11)
        expected = cache.copy()
        for b, t in product(range(2), range(2)):
            np.moveaxis(expected, axis, 1)[b, (starts[b] + t) % cache.shape[axis]] = update.take(t, axis)[b]
        cases += [one_node("TensorScatter", cache, update, starts, axis=axis, mode=mode, opset=24).gives(expected)]
    check(tmp_path, cases)


def test_selections(tmp_path, draw):
    cases = []
    for dtype, axis in product((np.float32, np.int64), (0, 1, -1)):
        ties = draw(4, 30, 3, dtype=dtype, high=3)
        for k, largest in product((0, 1, 3), (0, 1)):
            cases += [one_node("TopK", ties, ints(k), axis=axis, largest=largest, outputs=2, opset=11)]
        cases += [one_node("Compress", ties, np.array([False, True, True]), axis=axis)]
    for dtype, in_order in product((np.float32, np.int64, np.int8), (0, 1)):
        x = draw(9, 2, dtype=dtype, low=-1, high=2)
        cases += [one_node("Unique", x, sorted=in_order, outputs=4)]
        cases += [one_node("Unique", y, axis=axis, sorted=in_order, outputs=4) for y, axis in [(x, 0), (x.T, -1)]]
    cases += [one_node("Unique", ints(MOST, MOST - 1, MOST), outputs=4), one_node("Unique", np.float32([0, -0.0, 1]))]
    cases += [one_node("Compress", draw(2, 3), draw(n, dtype=np.bool_)) for n in (0, 4, 9)]
    cases += [one_node("NonZero", draw(*s, high=2)).then(draw(*s, high=2)) for s in [(9,), (2, 3, 4), (2, 0)]]
    boxes, scores = draw(2, 40, 4, low=1, high=20), draw(2, 3, 40, high=10000) / 10000
    for centred, most, overlap in product((0, 1), (0, 3, MOST), (0, 0.37)):
        limits = ints(most), np.float32([overlap]), np.float32([0.3])
        cases += [one_node("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)]
    cases += [one_node("NonMaxSuppression", boxes, scores), one_node("NonMaxSuppression", boxes, scores, ints(9))]
    check(tmp_path, cases, rtol=0, atol=0)


def test_seeded_draws_are_numpy_s(tmp_path, draw):
    x = draw(3, 5)
    kept = np.random.RandomState(7).uniform(size=x.shape) >= 0.25
    uniform = np.random.RandomState(3).uniform(-1, 2, x.shape).astype(np.float32)
    normal = np.random.RandomState(5).normal(1, 2, x.shape)
    classes = np.random.RandomState(2).choice(3, (1, 50), p=[0.25, 0, 0.75]).astype(np.int32)
    cases = [
        one_node("Dropout", x, np.float32(0.25), np.bool_(True), seed=7, outputs=2).gives(x * kept / 0.75, kept),
        one_node("Dropout", x, np.float32(0.25), np.bool_(False), outputs=2),
        one_node("Dropout", x, ratio=0.5, opset=11),
        one_node("RandomUniform", shape=x.shape, low=-1.0, high=2.0, seed=3.0).gives(uniform),
        one_node("RandomNormal", shape=x.shape, mean=1.0, scale=2.0, seed=5.0, dtype=TensorProto.DOUBLE).gives(normal),
        one_node("RandomNormalLike", x, mean=1.0, scale=2.0, seed=5.0).gives(normal.astype(np.float32)),
        one_node("Multinomial", np.float32([[1, -np.inf, 1 + np.log(3)]]), sample_size=50, seed=2.0).gives(classes),
    ]
    check(tmp_path, cases)


def test_what_does_not_fit_stops_with_a_reason(tmp_path, draw):
    x = draw(2, 3)
    cases = [
        one_node("Reshape", x, ints(0, 0, 0)).stops("keeps dimension 2"),
        one_node("Reshape", x, ints(MOST, MOST)).stops("Reshape"),
        one_node("Squeeze", x, ints(0)).stops("not of size 1"),
        one_node("Unsqueeze", x, ints(1, -3)).stops("listed twice"),
        one_node("Transpose", x, perm=[0, 0]).stops("each dimension"),
        one_node("Expand", x, ints(-1, 3)).stops("negative"),
        one_node("ConstantOfShape", ints(2**25, 2**25)).stops("would not fit"),
        one_node("Tile", x, ints(2)).stops("a count for each"),
        one_node("Range", *map(np.int64, (0, 1, 0))).stops("delta is 0"),
        one_node("Concat", x, x.T, axis=0).stops("shapes differ"),
        one_node("Concat", x, x.astype(np.int64), axis=0).stops("types differ"),
        one_node("Split", x, ints(1, 1), axis=1, outputs=2).stops("add up"),
        one_node("Slice", x, *map(ints, (0, 1, 0, 0))).stops("step is 0"),
        one_node("Pad", x, ints(0, MOST, 0, MOST)).stops("cannot pad"),
        one_node("Pad", x[:0], ints(1, 0, 0, 0), mode="edge").stops("empty"),
        one_node("Pad", x, ints(0, 0, 0, 0), mode="mirror").is_refused("mirror"),
        one_node("Gather", x, ints(-3)).stops("index -3 is out of range"),
        one_node("Gather", x, np.array([True, False])).stops("int32 or int64"),
        one_node("GatherND", x, ints([0, 3])).stops("out of range"),
        one_node("ScatterND", x, ints([0, 3]), draw(1), reduction="max").stops("out of range"),
        one_node("ScatterElements", x, ints([0, 1]), x).stops("updates must be"),
        one_node("TensorScatter", x, x, ints(0, 1), axis=1, opset=24).stops("out of range"),
        one_node("ReverseSequence", x, ints(1, 3, 1)).stops("length 3"),
        one_node("TopK", x, ints(4), outputs=2).stops("cannot take 4"),
    ]
    check(tmp_path, cases)
