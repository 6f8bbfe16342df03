"""ONNX's mathematical operators against ONNX Runtime, and against NumPy where it lacks a type or an edge."""

import itertools
import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from onnx import TensorProto, helper
from tests.interop.onnx_cases import Weight, check, one_node, reference

INTEGERS = [np.uint8, np.int8, np.int32, np.int64]
FLOATS = [np.float32, np.float64]
PAIRS = [((2, 3, 4), (2, 3, 4)), ((3, 1, 5), (4, 1)), ((), (3,)), ((2, 3), ()), ((), ()), ((0, 3), (1, 3))]
SIZES = [0, 1e-30, 1e-9, 1e-3, 0.4, 0.5, 0.999, 1, 1.001, 1.5, 2.5, 3, 6, 30, 89, 1e9, 1e30, 3e38, np.inf]
EDGES = np.float32([*SIZES, *np.negative(SIZES), np.nan])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def draw():
    """Normal floats, fair bools, or integers from the whole range of their type unless `within` bounds them."""
    generator = np.random.default_rng(1)

    def values(shape, dtype=np.float32, within=None):
        if dtype == np.bool_:
            return np.asarray(generator.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            low, high = within or (np.iinfo(dtype).min, np.iinfo(dtype).max)
            return np.asarray(generator.integers(max(low, np.iinfo(dtype).min), high, shape, dtype, endpoint=True))
        return np.asarray(generator.uniform(*within, shape) if within else 2 * generator.normal(size=shape), dtype)

    return values


def extremes(dtype):
    """Every pair of some values at the ends and in the middle of an integer type, as a column and a row."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.array([v for v in (low, low + 1, -7, -2, -1, 0, 1, 2, 7, 8, 63, 64, high - 1, high) if v >= low], dtype)
    return values[:, None], values


def exactly(formula, a, b):
    """A formula of Python's unbounded integers, wrapped into the type of `a`."""
    pairs = np.broadcast(a, b)
    values = [formula(int(x), int(y)) % 2**64 for x, y in pairs]
    return np.array(values, np.uint64).astype(a.dtype).reshape(pairs.shape)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def test_operators_of_two_inputs_broadcast_in_each_type(tmp_path, draw):
    cases = []
    for (left, right), dtype in itertools.product(PAIRS, [*FLOATS, np.int32, np.int64]):
        a, b = draw(left, dtype, (-9, 9)), draw(right, dtype, (1, 4))
        names = ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater"]
        cases += [one_node(name, a, b) for name in [*names, "GreaterOrEqual"]]
        cases += [one_node("Mod", a, b, fmod=1), one_node("Where", draw(right, np.bool_), a, Weight(b))]
    for left, right in PAIRS:
        cases += [one_node(name, draw(left, np.bool_), draw(right, np.bool_)) for name in ("And", "Or", "Xor", "Equal")]
        cases += [one_node(name, draw(left), draw(right), draw(left), opset=11) for name in ("Sum", "Mean", "Max")]
        cases += [one_node("Not", draw(left, np.bool_)), one_node("Mean", draw(left)), one_node("Min", draw(left))]
    check(tmp_path, [*cases, one_node("Add", draw(2), draw(3)).stops("do not broadcast")])


def test_integers_are_exact_at_the_ends_of_their_range(tmp_path):
    formulas = {
        "Add": int.__add__,
        "Sub": int.__sub__,
        "Mul": int.__mul__,
        "Max": max,
        "Min": min,
        "BitwiseAnd": int.__and__,
        "BitwiseOr": int.__or__,
        "BitwiseXor": int.__xor__,
    }
    cases = []
    for dtype in INTEGERS:
        a, b = extremes(dtype)
        divisors, width = b[b != 0], 8 * b.itemsize
        left = exactly(lambda x, n, width=width: x << n if 0 <= n < width else 0, a, b)
        right = exactly(lambda x, n, width=width: x >> (n if 0 <= n < width else width), a, b)
        cases += [one_node(name, a, b).gives(exactly(formula, a, b)) for name, formula in formulas.items()]
        cases += [
            one_node("Div", a, divisors).gives(exactly(truncated, a, divisors)),
            one_node("Mod", a, divisors).gives(exactly(int.__mod__, a, divisors)),
            one_node("Mod", a, divisors, fmod=1).gives(exactly(lambda x, y: x - truncated(x, y) * y, a, divisors)),
            one_node("Div", a, b).stops("divided by zero"),
            one_node("Mod", a, b).stops("divided by zero"),
            one_node("BitShift", a, b, direction="LEFT", opset=28).gives(left),
            one_node("BitShift", a, b, direction="RIGHT", opset=28).gives(right),
            one_node("BitwiseNot", b).gives(~b),
            one_node("Less", a, b).gives(a < b),
            one_node("Equal", a, b).gives(a == b),
            one_node("Abs", b).gives(np.abs(b)),
            one_node("Sign", b).gives(np.sign(b)),
            one_node("Relu", b).gives(np.maximum(b, 0)),
            one_node("Clip", b, b[1], b[-2]).gives(np.clip(b, b[1], b[-2])),
            one_node("Clip", b).gives(b),
            one_node("ArgMin", b[::-1]).gives(np.int64([np.argmin(b[::-1])])),
            one_node("ReduceMin", b[1:], keepdims=0).gives(b[1:].min()),
        ]
    for dtype in (np.int32, np.int64):
        a, b = extremes(dtype)
        powers = exactly(lambda x, n: pow(x, n, 2**64) if n >= 0 else x ** (-n % 2) if abs(x) == 1 else 0, a, b)
        cases += [one_node("Pow", a, b).gives(powers), one_node("Neg", b).gives(-b)]
    large = np.int64([2**53 + 1, 2**53 + 3, 3])
    cases += [
        one_node("ReduceSum", large).gives(np.int64([2**54 + 7])),
        one_node("ReduceMean", -large).gives(np.int64([-((2**54 + 7) // 3)])),
        one_node("ReduceProd", large[::2]).gives(np.int64([3 * 2**53 + 3])),
        one_node("CumSum", large, np.int64(0)).gives(np.cumsum(large)),
        one_node("Einsum", large, equation="i->").gives(large.sum()),
        one_node("Einsum", large, large, equation="i,i").stops("below 2^53"),
    ]
    check(tmp_path, cases)


def test_elementary_functions_keep_their_digits_over_the_whole_range(tmp_path, draw):
    functions = {name: getattr(np, name.lower()) for name in ("Sqrt", "Exp", "Expm1", "Log", "Log1p", "Reciprocal")}
    functions |= {name: getattr(np, name.lower()) for name in ("Sign", "Floor", "Ceil", "Round", "Abs")}
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
        functions |= {name.title(): getattr(np, name), f"A{name}": getattr(np, f"arc{name}")}
    functions["Erf"] = np.vectorize(math.erf)
    x = np.concatenate([EDGES, draw(500), draw(200, within=(-1, 1))])
    for dtype, rtol in ((np.float32, 1e-6), (np.float64, 1e-14)):
        values = x.astype(dtype)
        cases = [one_node(n, values, opset=29).gives(f(np.float64(x)).astype(dtype)) for n, f in functions.items()]
        check(tmp_path / dtype.__name__, cases, rtol=rtol, atol=1.2e-38)  # denormal results become zero


def test_infinities_and_nan(tmp_path):
    x = np.float32([0, 1.5, -1.5, 4, -4, np.inf, -np.inf, np.nan])
    a, rows = x[:, None], np.float32([[1, np.nan, 3], [-np.inf, -np.inf, -np.inf], [np.inf, 0, 1], [100, 100, -100]])
    axis = Weight(np.int64([1]))
    signs = [{"detect_negative": n, "detect_positive": p} for n in (0, 1) for p in (0, 1)]
    cases = [
        *(one_node(name, a, x) for name in ("Max", "Min", "Div", "Pow", "Equal", "LessOrEqual", "GreaterOrEqual")),
        *(one_node("IsInf", x, **sign) for sign in signs),
        one_node("IsNaN", x),
        one_node("Relu", x).gives(np.maximum(x, 0)),
        one_node("Clip", x, np.float32(0)),
        one_node("Clip", x, None, np.float32(1)),
        one_node("Mod", a, x, fmod=1).gives(np.fmod(a, x)),
        one_node("Mod", a, x, opset=28).gives(np.mod(a, x)),
        one_node("ReduceMax", rows, axis, keepdims=0).gives(rows.max(1)),
        one_node("ReduceMin", rows, axis, keepdims=0).gives(rows.min(1)),
        one_node("ReduceLogSumExp", rows, axis, keepdims=0).gives(np.logaddexp.reduce(rows, 1)),
        one_node("LogCumSumExp", rows, axis=-1, opset=29).gives(np.logaddexp.accumulate(rows, 1)),
        one_node("Softplus", np.float32([-200, 200, np.inf])).gives(np.float32([0, 200, np.inf])),
    ]
    check(tmp_path, cases)


ACTIVATIONS = [
    *((name, {}) for name in ("Relu", "Sigmoid", "HardSwish", "Softplus", "Softsign", "Mish", "Gelu", "Selu", "Tanh")),
    *((name, {}) for name in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "HardSigmoid", "Shrink")),
    *((name, {"alpha": 1.7}) for name in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "HardSigmoid")),
    ("HardSigmoid", {"alpha": 1 / 6}),
    ("HardSigmoid", {"alpha": 1 / 6, "beta": 0.4}),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Shrink", {"bias": 0.25, "lambd": 1.5}),
    ("Gelu", {"approximate": "tanh"}),
    ("com.microsoft.Gelu", {}),
    ("com.microsoft.FastGelu", {}),
    ("com.microsoft.QuickGelu", {"alpha": 1.702}),
    ("com.microsoft.QuickGelu", {"alpha": 1.0}),
]


def test_activations(tmp_path, draw):
    x, y = draw((3, 4, 5)), draw((3, 4, 5))
    cases = [one_node(name, x, **attributes).then(draw((2, 0, 1))) for name, attributes in ACTIVATIONS]
    cases += [one_node("PRelu", x, draw(shape)) for shape in ((), (5,), (4, 1), (3, 4, 5))]
    cases += [one_node(f"com.microsoft.{name}", x, Weight(draw(5))) for name in ("BiasGelu", "FastGelu")]
    cases += [one_node("Clip", x, np.float32(low), np.float32(1)).then(y, x[0, 0, 0], y[0, 0, 0]) for low in (-1, 2)]
    cases += [one_node("Pow", np.abs(x), Weight(np.asarray(e))) for e in (np.float32(2), 0.5, 3, np.int32([-2]))]
    cases += [
        one_node("Pow", np.float64(1.1), np.abs(x)),
        one_node("Pow", draw(9, np.int32, (1, 99)), np.float32([0.5])),
        one_node("PRelu", draw(9, np.int32, (-9, 9)), np.int32([3])).by(reference),
        one_node("Shrink", draw(9, np.int8, (-9, 9)), bias=1.0, lambd=2.0),
        one_node("Clip", x, min=-0.5, opset=10),
        one_node("Swish", x, alpha=0.5, opset=24).by(reference),
        one_node("SwiGLU", x, y, alpha=0.5, opset=28).by(reference),
        one_node("GeGLU", x, y, approximate="tanh", opset=29).by(reference),
        one_node("SwiGLU", x, y[0], opset=28).stops("differ"),
        one_node("PRelu", x[0], x).stops("expand"),
        one_node("Clip", x, x[0]).stops("one number"),
        one_node("Gelu", x, approximate="sigmoid").is_refused("approximate"),
    ]
    for name, opset in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (11, 13)):
        cases += [one_node(name, x.round(), opset=opset, axis=axis) for axis in (None, 0, 1, -1, -3)]
        cases += [one_node(name, draw((2, 0)), opset=opset), one_node(name, x, axis=3).stops("out of range")]
    check(tmp_path, cases)


@pytest.mark.parametrize(("dtype", "step"), [(np.float16, 2**-10), (bfloat16, 2**-7)])
def test_16_bit_floats_are_rounded_once(tmp_path, draw, dtype, step):
    x, channels, row = draw((2, 4, 30), dtype), draw(4, dtype), draw(30, dtype)
    calls = [(name, [x], attributes) for name, attributes in ACTIVATIONS]
    calls += [(name, [x], {}) for name in ("Asinh", "Sinh", "Cosh", "Atan", "Tan", "Softmax", "LpNormalization")]
    calls += [(name, [x], {}) for name in ("ReduceL2", "ReduceMean", "ReduceLogSumExp", "ReduceSumSquare")]
    calls += [
        ("Sum", [x, x, -x, row], {}),
        ("Clip", [x, row[0]], {}),
        ("LayerNormalization", [x, row, row], {}),
        ("LayerNormalization", [x, x], {}),
        ("InstanceNormalization", [x, channels, channels], {}),
        ("BatchNormalization", [x, channels, channels, channels, np.abs(channels)], {}),
        ("GroupNormalization", [x, channels, channels], {"num_groups": 2}),
    ]
    cases = []
    for name, inputs, attributes in calls:
        wide = one_node(name, *(np.float32(values) for values in inputs), **attributes)
        expected = wide.oracle(wide.model, wide.runs[0])[0].astype(dtype)
        cases.append(one_node(name, *inputs, **attributes).gives(expected))
    check(tmp_path, cases, rtol=step)


def test_a_large_odd_exponent_stays_odd(tmp_path):
    check(tmp_path, [one_node("Pow", np.float32([-1]), np.array([2**24 + 1, 2**24 + 2]))])


def test_casts(tmp_path, draw):
    types = [np.bool_, *INTEGERS, np.float16, bfloat16, *FLOATS]
    cases = []
    for source, target in itertools.product(types, types):
        x = draw(20, source, (0, 127) if np.uint8 in (source, target) else (-127, 127))
        code = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        cases.append(one_node("Cast", x, to=code).gives(x.astype(target)))
        if x.itemsize == np.dtype(target).itemsize and target != np.bool_:
            cases.append(one_node("BitCast", x, to=code, opset=26).gives(x.view(target)))
    wide = draw(20, np.int64)
    cases += [one_node("CastLike", wide, np.zeros(0, dtype)) for dtype in (np.int8, np.int32, np.bool_, np.float32)]
    cases += [
        one_node("Cast", EDGES, to=TensorProto.FLOAT16, saturate=1, round_mode="down", opset=24).by(reference),
        one_node("Cast", EDGES, to=TensorProto.BOOL),
        one_node("Cast", EDGES, to=TensorProto.STRING).is_refused("string"),
        one_node("BitCast", wide, to=TensorProto.FLOAT, opset=26).stops("differ in size"),
    ]
    check(tmp_path, cases, rtol=0, atol=0)


REDUCTIONS = ["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


@pytest.mark.parametrize("name", [f"Reduce{name}" for name in REDUCTIONS])
def test_reductions(tmp_path, draw, name):
    x = draw((3, 2, 4, 5), within=(0.5, 1.5)) * (1 if name == "ReduceLogSum" else draw((3, 2, 4, 5), np.bool_) * 2 - 1)
    x, nothing = np.float32(x), np.int64([])
    cases = []
    for axes, keepdims in itertools.product(([1], [-1], [3, 0], [-2, 1, 0], None), (0, 1)):
        cases.append(one_node(name, x, axes=axes, keepdims=keepdims, opset=11))
        cases.append(one_node(name, np.float64(x), axes and Weight(np.int64(axes)), keepdims=keepdims))
    if "Log" not in name:
        cases += [one_node(name, draw((3, 4), dtype, (-9, 9)), np.int64([1])) for dtype in (np.int32, np.int64)]
    if name != "ReduceMean":  # whose result for an empty set is undefined
        cases += [one_node(name, draw((2, 0, 3)), np.int64([axis]), keepdims=axis % 2) for axis in (0, 1, 2)]
    if name in ("ReduceMax", "ReduceMin"):
        for dtype, shape in itertools.product((np.bool_, np.uint8, np.int32), ((6, 2), (3, 0))):
            values = draw(shape, dtype)
            ends = (False, True) if dtype == np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            expected = values.max(1, initial=ends[0]) if name == "ReduceMax" else values.min(1, initial=ends[1])
            cases.append(one_node(name, values, np.int64([1]), keepdims=0).gives(expected))
    alone = {"ReduceL1": np.abs, "ReduceL2": np.abs, "ReduceSumSquare": np.square, "ReduceLogSum": np.log}
    cases += [
        one_node(name, x, np.int64([0])).then(x, [2]).then(x[:2], [1, -1]),
        one_node(name, x, nothing),
        one_node(name, x, nothing, noop_with_empty_axes=1).gives(alone.get(name, np.copy)(x)),
        one_node(name, np.float32(1.5)),
        one_node(name, x, np.int64([4])).stops("out of range"),
        one_node(name, x, axes=[0]).is_refused("axes"),
    ]
    check(tmp_path, cases, atol=1e-5)


def test_positions_of_extremes_and_running_totals(tmp_path, draw):
    cases = []
    for dtype, axis, first, second in itertools.product((np.float32, np.int32), (0, 1, -1), (0, 1), (0, 1)):
        x, at = draw((3, 1, 7), dtype, (-2, 2)), np.array(axis, np.int32 if first else np.int64)
        for name in ("ArgMax", "ArgMin"):
            cases.append(one_node(name, x.round(), axis=axis, keepdims=first, select_last_index=second))
        cases.append(one_node("CumSum", x, at, exclusive=first, reverse=second).then(draw((3, 0, 7), dtype), at))
        cases.append(one_node("CumProd", x, at, exclusive=first, reverse=second, opset=26).by(reference))
    cases += [
        one_node("ArgMax", draw((0, 3)), axis=1, opset=11),
        one_node("ArgMax", draw((3, 0)), axis=1).stops("nothing to choose"),
        one_node("CumSum", draw(3), np.int64([0, 0])).stops("one axis"),
    ]
    check(tmp_path, cases)


def test_normalizations(tmp_path, draw):
    cases = []
    for shape in ((2, 6), (2, 6, 5), (3, 6, 4, 5), (1, 6, 2, 3, 2), (2, 6, 1, 1)):
        x, scale, bias, mean = draw(shape) + 1, draw(6), draw(6), draw(6)
        batch = [x, Weight(scale), Weight(bias), Weight(mean), Weight(draw(6, within=(0.1, 2)))]
        cases += [
            one_node("BatchNormalization", *batch, opset=11),
            one_node("BatchNormalization", *batch, training_mode=1, momentum=0.7, epsilon=0.1, outputs=3),
            one_node("GroupNormalization", x, scale, bias, num_groups=2, epsilon=0.01),
            one_node("LpNormalization", x, p=1, axis=1),
            one_node("LpNormalization", np.where(draw(shape, np.bool_), x, 0)),
            one_node("MeanVarianceNormalization", x, axes=[1, -1][: x.ndim - 1], opset=29, epsilon=0.5).by(reference),
        ]
        if x.ndim > 2:
            cases.append(one_node("InstanceNormalization", x, scale, bias, epsilon=0.01))
        for axis in (0, 1, -1):
            w, b = draw(shape[axis:]), draw(shape[axis:])
            cases += [
                one_node("LayerNormalization", x, w, b, axis=axis, epsilon=0.01, outputs=3),
                one_node("LayerNormalization", x, draw(shape[-1]), x, axis=axis, epsilon=0.01).by(reference),
                one_node("LayerNormalization", x, w, axis=axis, epsilon=0.01, outputs=["y", "", "deviation"]),
                one_node("RMSNormalization", x, w, axis=axis, opset=23),
                one_node("SimplifiedLayerNormalization", x, w, axis=axis, opset=14),
            ]
    x, w, b, image = draw((2, 3, 8)), draw(8), draw(8), draw((2, 5, 3, 4))
    groups = x.reshape(2, 3, 1, 8)
    standard = (groups - groups.mean(3, keepdims=True)) / np.sqrt(groups.var(3, keepdims=True) + np.float32(1e-5))
    by_group = (standard * w[:3, None, None] + b[:3, None, None]).reshape(2, 6, 4)
    with_sum = ["y", "", "", "sum"]
    cases += [one_node("LRN", image, size=size, alpha=0.3, beta=0.6, bias=2.0) for size in (1, 3, 5)]
    cases += [one_node("LRN", image, size=size, alpha=0.3).gives(local_response(image, size, 0.3)) for size in (2, 40)]
    cases += [
        one_node("MeanVarianceNormalization", image, opset=13),
        one_node("GroupNormalization", x.reshape(2, 6, 4), w[:3], b[:3], num_groups=3, opset=18).gives(by_group),
        one_node("BatchNormalization", w, *np.float64([[2], [1], [3], [4]]), epsilon=0.0).gives(w - 2),
        one_node("LayerNormalization", np.float64(x), np.float64(w), outputs=3),
        one_node("com.microsoft.SkipLayerNormalization", x, draw(x.shape), w, b, draw(8), outputs=with_sum),
        one_node("com.microsoft.SkipLayerNormalization", x, draw((3, 8)), w, epsilon=0.1),
        one_node("com.microsoft.SkipSimplifiedLayerNormalization", x, draw(x.shape), w, b, outputs=with_sum),
        one_node("GroupNormalization", x, w[:3], b[:3], num_groups=2).stops("equal groups"),
        one_node("LayerNormalization", x, w[:3]).stops("expand"),
        one_node("BatchNormalization", x, w, w, w, w, opset=11, outputs=3).is_refused("statistics"),
        one_node("LpNormalization", x, p=3).is_refused("p = 3"),
    ]
    check(tmp_path, cases, rtol=1e-4, atol=1e-5)


def local_response(x, size, alpha):
    """ONNX Runtime takes odd sizes alone."""
    windows = [x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(x.shape[1])]
    return x / (1 + alpha / size * np.stack([np.square(window).sum(1) for window in windows], 1)) ** 0.75


def test_losses(tmp_path, draw):
    cases = []
    for shape, reduction, ignored in itertools.product(((6, 4), (2, 4, 3, 5)), ("none", "sum", "mean"), (None, 2, -1)):
        x, labels = draw(shape), draw(shape[:1] + shape[2:], np.int64, (-1 if ignored == -1 else 0, 3))
        options = {"reduction": reduction, "ignore_index": ignored}
        for weights in (None, draw(4, within=(0.1, 1))):
            cases.append(one_node("NegativeLogLikelihoodLoss", x, labels, weights, **options).by(reference))
            loss = one_node("SoftmaxCrossEntropyLoss", x, np.int32(labels), weights, outputs=2, **options)
            cases.append(loss.by(reference))
    check(tmp_path, [*cases, one_node("SoftmaxCrossEntropyLoss", draw((1, 3)), np.int64([3])).stops("out of range")])


def test_einsum(tmp_path, draw):
    sums = [
        ("bij, bjk -> bik", (2, 3, 4), (2, 4, 5)),
        ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
        ("i...j,j->...i", (2, 3, 4, 5), (5,)),
        ("...ii->...i", (2, 3, 3)),
        ("iji,kjk->j", (3, 2, 3), (4, 2, 4)),
        ("iii", (3, 3, 3)),
        ("bA", (2, 3)),
        ("...", (2, 3)),
        ("ij,ij->ij", (3, 1), (1, 4)),
        ("ab,bc,cd->da", (2, 3), (3, 4), (4, 5)),
        (",i->i", (), (3,)),
        ("->", ()),
        ("ij,jk", (2, 0), (0, 3)),
    ]
    cases = []
    for (equation, *shapes), dtype in itertools.product(sums, (np.float32, np.int32)):
        operands = [draw(shape, dtype, (-9, 9)) for shape in shapes]
        cases.append(one_node("Einsum", *operands, equation=equation).gives(np.einsum(equation, *operands)))
    x = draw((2, 3))
    cases += [one_node("Einsum", x, equation=e).is_refused("equation") for e in ("i.j", "i,j", "i1", "...i...", "i->-")]
    cases += [
        one_node("Einsum", x, equation="ijk").stops("does not fit"),
        one_node("Einsum", x, equation="ii").stops("diagonal"),
        one_node("Einsum", x, x, equation="ij,jk").stops("einsum"),
    ]
    check(tmp_path, cases, of_largest=1e-6)


def test_determinants(tmp_path, draw):
    matrices = [draw(shape, np.float64) for shape in ((1, 1), (2, 2), (9, 9), (2, 3, 4, 4), (0, 3, 3), (2, 0, 0))]
    matrices += [np.eye(4)[[2, 0, 3, 1]], np.zeros((3, 3)), np.float64([[0, 1, 2], [0, 3, 4], [0, 5, 7]])]
    cases = [one_node("Det", x).gives(np.linalg.det(x)) for x in matrices]
    check(tmp_path, [*cases, one_node("Det", draw((3, 3))), one_node("Det", draw((2, 3))).stops("square")])
