"""Holds the operators of layers against ONNX Runtime, on seeded settings that ONNX's own tests leave out."""

import itertools

import numpy as np
import pytest

from onnx import TensorProto
from tests.interop.onnx_cases import Weight, check, graph, make_node, one_node, reference, runtime

AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]


class Draw:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def floats(self, *shape, scale=1.0):
        return np.asarray(scale * self.rng.normal(size=shape), np.float32)

    def scales(self, *shape):
        return np.asarray(self.rng.uniform(0.01, 0.05, shape), np.float32)

    def bytes(self, dtype, *shape):
        return np.asarray(self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape), dtype)

    def int(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def ints(self, count, least, most):
        return [self.int(least, most) for _ in range(count)]

    def one_of(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def windows(self, kernel, auto_pad=True):
        """ONNX Runtime takes no dilations with auto_pad, nor a pool's pads that are as large as its kernel."""
        if auto_pad and self.int(0, 3) == 0:
            return {"strides": [self.int(1, k) for k in kernel], "auto_pad": self.one_of(*AUTO_PADS)}
        pads = [self.int(0, k - 1) for k in kernel]
        pads += self.one_of(pads, [self.int(0, k - 1) for k in kernel])
        dilations = self.ints(len(kernel), 1, self.int(1, 2))
        return {"strides": self.ints(len(kernel), 1, 3), "dilations": dilations, "pads": pads}


@pytest.fixture
def draw():
    return Draw()


def test_convolutions(tmp_path, draw):
    cases = []
    for i in range(120):
        dims, groups, transposed = 1 + i % 3, draw.int(1, 3), i % 2 == 1
        kernel, (inputs, outputs) = draw.ints(dims, 1, 4), draw.ints(2, 1, 3)
        x = draw.floats(draw.int(1, 2), groups * inputs, *draw.ints(dims, 7, 9))
        weight = draw.floats(*((groups * inputs, outputs) if transposed else (groups * outputs, inputs)), *kernel)
        settings = draw.windows(kernel)
        if transposed and "pads" in settings and draw.int(0, 2) == 0:
            sizes = zip(x.shape[2:], kernel, settings["strides"], settings["dilations"], strict=True)
            settings["output_shape"] = [(n - 1) * s + (k - 1) * d + 1 + draw.int(-3, s - 1) for n, k, s, d in sizes]
            del settings["pads"]
        elif transposed and "pads" in settings:
            settings["output_padding"] = [draw.int(0, stride - 1) for stride in settings["strides"]]
        stored = draw.one_of(Weight, np.asarray)
        bias = draw.one_of(None, stored(draw.floats(groups * outputs)))
        name = "ConvTranspose" if transposed else "Conv"
        cases.append(one_node(name, x, stored(weight), bias, group=groups, **settings))
    check(tmp_path, cases, of_largest=1e-6)


def test_deformable_convolution_and_col2im(tmp_path, draw):
    cases = []
    for i in range(24):
        dims = 1 + i % 3
        kernel, image = draw.ints(dims, 1, 3), draw.ints(dims, 5, 7)
        settings = draw.windows(kernel, auto_pad=False)
        pads, reach = np.reshape(settings["pads"], (2, -1)).sum(0), (np.array(kernel) - 1) * settings["dilations"] + 1
        windows, taps = (image + pads - reach) // settings["strides"] + 1, np.prod(kernel)
        columns = draw.floats(2, 3 * taps, windows.prod())
        cases.append(one_node("Col2Im", columns, np.array(image), np.array(kernel), **settings).by(reference))
        if dims == 2:
            group, offset_group = draw.ints(2, 1, 2)
            offset, mask = (draw.floats(2, n * offset_group * taps, *windows, scale=2) for n in (2, 1))
            inputs = draw.floats(2, 4, *image), draw.floats(6, 4 // group, *kernel), offset, draw.floats(6)
            settings |= {"group": group, "offset_group": offset_group, "kernel_shape": kernel}
            cases.append(one_node("DeformConv", *inputs, draw.one_of(mask, None), opset=22, **settings))
    check(tmp_path, cases, of_largest=2e-6)


def test_pools(tmp_path, draw):
    cases = []
    for i in range(90):
        dims = 1 + i % 3
        kernel = draw.ints(dims, 1, 4)
        x = draw.floats(2, 3, *draw.ints(dims, 7, 10))
        settings = draw.windows(kernel) | {"kernel_shape": kernel}
        settings["ceil_mode"] = draw.int(0, 1) if "pads" in settings else 0
        ties = draw.one_of(x.round(), x.round().astype(np.int8))
        cases += [
            one_node("MaxPool", x, opset=22, **settings),
            one_node("MaxPool", ties, opset=22, outputs=2, storage_order=draw.int(0, 1), **settings),
            one_node("AveragePool", x, opset=22, count_include_pad=draw.int(0, 1), **settings),
            one_node("LpPool", x, opset=22, p=draw.int(1, 3), **settings),
        ]
    for shape in ((2, 3, 5), (1, 4, 3, 2), (2, 1, 2, 3, 4)):
        x, box = draw.floats(*shape), {"kernel_shape": [2] * (len(shape) - 2), "strides": [2] * (len(shape) - 2)}
        cases += [one_node(f"Global{kind}Pool", x) for kind in ("Average", "Max", "Lp")]
        nodes = [make_node("MaxPool", ["x"], ["y", "i"], **box), make_node("MaxUnpool", ["y", "i"], ["z"], **box)]
        cases.append(graph(nodes, {"x": draw.floats(2, 3, *(2 * n for n in shape[2:]))}, ["z"]))
        nodes[1:] = make_node("Shape", ["x"], ["s"]), make_node("MaxUnpool", ["y", "i", "s"], ["z"], **box)
        cases.append(graph(nodes, {"x": draw.floats(2, 3, *(2 * n + 1 for n in shape[2:]))}, ["z"]))
    check(tmp_path, cases)


def test_small_scales_in_float16_do_not_vanish(tmp_path):
    row, small, zero = np.full((1, 64), 200, np.uint8), np.float16(1e-4), np.uint8(0)
    product = one_node("QLinearMatMul", row, small, zero, row.T, small, zero, small * 2, zero)
    check(tmp_path, [product.gives(np.uint8([[128]]))])


def test_products(tmp_path, draw):
    cases = []
    shapes = [(4,), (3, 4), (2, 1, 3, 4)], [(4,), (4, 5), (6, 4, 5)]
    for a, b in itertools.product(*shapes):
        cases.append(one_node("MatMul", draw.floats(*a), Weight(draw.floats(*b))))
        cases.append(one_node("MatMul", *(draw.rng.integers(-(2**29), 2**29, shape) for shape in (a, b))))
    cases.append(one_node("MatMul", draw.floats(3, 0), draw.floats(0, 2)))
    for ta, tb, c in itertools.product((0, 1), (0, 1), (None, (), (5,), (3, 1), (3, 5))):
        a, b = draw.floats(*((4, 3) if ta else (3, 4))), draw.floats(*((5, 4) if tb else (4, 5)))
        factors = draw.one_of({}, {"alpha": 0.5, "beta": -2.0})
        addend = None if c is None else Weight(draw.floats(*c))
        cases.append(one_node("Gemm", a, Weight(b), addend, transA=ta, transB=tb, **factors))
    a, b, bias = draw.floats(2, 4, 3), draw.floats(3, 4, 5), draw.floats(3, 5)
    cases.append(one_node("Gemm", a, b[0], bias[0], transA=1, opset=29).gives(a.swapaxes(1, 2) @ b[0] + bias[0]))
    cases.append(one_node("Gemm", a[0, :, 0], Weight(b[0]), transA=1, opset=29).gives(a[0, :, 0] @ b[0]))
    x, groups = draw.floats(6, 4), draw.rng.integers(0, 3, (6, 2))
    chosen = np.einsum("mk,mskn->msn", x, b[groups])
    cases.append(one_node("GroupedMatMul", x, b, groups, bias, opset=29).gives(chosen + bias[groups]))
    cases.append(one_node("GroupedMatMul", x, b.swapaxes(1, 2), groups, transB=1, opset=29).gives(chosen))
    check(tmp_path, cases)


def resize_oracle(model, inputs):
    """ONNX Runtime leaves a dimension as it is if its size stays, even where the scale is not 1."""
    (y,) = runtime(model, inputs)
    return reference(model, inputs) if np.equal(y.shape, inputs["x0"].shape)[2:].any() else [y]


def test_resize(tmp_path, draw):
    transforms = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    cases = []
    for mode, transform, _ in itertools.product(("nearest", "linear", "cubic"), [*transforms, "crop"], range(14)):
        x = draw.floats(draw.int(1, 2), 3, *draw.ints(2, 4, 9))
        settings = {"mode": mode, "coordinate_transformation_mode": transform, "axes": draw.one_of([2, 3], [3, 2])}
        region = scales = sizes = None
        if transform == "crop":
            settings |= {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
            region, sizes = np.float32([0.11, -0.23, 0.83, 1.17]), np.array(draw.ints(2, 2, 13))
        elif draw.int(0, 1):
            scales = np.float32([draw.one_of(1, 2, 3, 7), draw.one_of(2, 4)])
            scales = draw.one_of(scales, np.float32(draw.rng.uniform(0.55, 2.5, 2)))
        else:
            sizes = np.array(draw.ints(2, 4, 13))
            settings["keep_aspect_ratio_policy"] = draw.one_of("stretch", "stretch", "not_larger", "not_smaller")
        if mode == "nearest":
            settings["nearest_mode"] = draw.one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        else:
            settings |= {"antialias": draw.int(0, 1), "cubic_coeff_a": draw.one_of(-0.5, -0.75)}
            settings["exclude_outside"] = draw.int(0, 1) if mode == "cubic" or settings["antialias"] else 0
        given = [values if values is None else Weight(values) for values in (scales, sizes)]
        cases.append(one_node("Resize", x, region, *given, **settings).by(resize_oracle))
    fed = one_node("Resize", x, None, np.float32([1, 1, 0.6, 0.6]), coordinate_transformation_mode="align_corners")
    cases.append(fed.is_refused("scales that are an input"))
    for shape, mode in itertools.product(((5,), (3, 4), (2, 3, 4), (1, 2, 3, 4, 2)), ("nearest", "linear")):
        scales = np.float32([1, 1, 2, 3, 2][-len(shape) :] if len(shape) > 3 else [1.5, 2, 2][: len(shape)])
        cases.append(one_node("Resize", draw.floats(*shape), None, scales, mode=mode).by(reference))
    pixels, doubled = draw.bytes(np.uint8, 1, 2, 3, 4), Weight(np.float32([1, 1, 2, 2]))
    old = {"opset": 11, "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    cases += [one_node("Resize", pixels, None, doubled), one_node("Resize", x, np.float32([]), doubled, **old)]
    cases += [one_node("Upsample", x, doubled, opset=9, mode=mode) for mode in ("nearest", "linear")]
    check(tmp_path, cases, of_largest=5e-6)


def test_samplers(tmp_path, draw):
    cases = []
    paddings = "zeros", "border", "reflection"
    for mode, padding, align, dims in itertools.product(("linear", "nearest", "cubic"), paddings, (0, 1), (2, 3)):
        x, grid = draw.floats(2, 3, *draw.ints(dims, 2, 6)), draw.floats(2, *draw.ints(dims, 2, 4), dims, scale=1.5)
        if (mode, dims) != ("cubic", 3):  # which ONNX Runtime lacks
            cases.append(one_node("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align))
    cases.append(one_node("GridSample", draw.floats(1, 2, 4, 5), draw.floats(1, 3, 3, 2), opset=16, mode="bicubic"))
    for align, size in itertools.product((0, 1), ([2, 3, 4, 5], [2, 1, 3, 2, 4])):
        theta = draw.floats(2, len(size) - 2, len(size) - 1)
        cases.append(one_node("AffineGrid", theta, np.array(size), align_corners=align))
    for mode, ratio, opset in itertools.product(("avg", "max"), (0, 1, 3), (10, 16)):
        corners = draw.rng.uniform(-4, 14, (5, 2))
        boxes = np.float32(np.hstack([corners, corners + draw.rng.uniform(0.2, 12, (5, 2))]))
        settings = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
        images = np.array(draw.ints(5, 0, 1))
        cases.append(one_node("RoiAlign", draw.floats(2, 3, 8, 9), boxes, images, opset=opset, **settings))
    check(tmp_path, cases, of_largest=5e-6)


def test_recurrent_layers(tmp_path, draw):
    others = [("Relu",), ("Softsign",), ("Softplus",), ("LeakyRelu", 0.1), ("Elu", 0.7), ("ThresholdedRelu", 0.2)]
    others += [("Affine", 0.5, 0.1), ("ScaledTanh", 1.5, 0.6), ("HardSigmoid", 0.3, 0.4)]
    cases = []
    for i, direction in itertools.product(range(45), ("forward", "reverse", "bidirectional")):
        name, gates, functions = (("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))[i % 3]
        ways, (steps, batch, hidden) = 2 if direction == "bidirectional" else 1, draw.ints(3, 1, 4)
        settings = {"direction": direction, "hidden_size": hidden, "clip": draw.one_of(None, None, 0.6)}
        settings |= {"GRU": {"linear_before_reset": i % 2}, "LSTM": {"input_forget": i % 2}}.get(name, {})
        if draw.int(0, 2) == 0:
            chosen = [draw.one_of(*others)] * (functions * ways)
            settings["activations"] = [function[0] for function in chosen]
            for key, k in (("activation_alpha", 1), ("activation_beta", 2)):
                settings[key] = [function[k] for function in chosen if len(function) > k] or None
        weights = [draw.floats(ways, gates * hidden, n, scale=0.4) for n in (5, hidden)]
        optional = [draw.floats(ways, 2 * gates * hidden, scale=0.4), np.int32(draw.ints(batch, 1, steps))]
        optional += [draw.floats(ways, batch, hidden) for _ in range(2 if name == "LSTM" else 1)]
        optional += [draw.floats(ways, 3 * hidden)] if name == "LSTM" else []
        inputs = [draw.floats(steps, batch, 5), *map(Weight, weights), *(draw.one_of(x, x, None) for x in optional)]
        outputs = 3 if name == "LSTM" else 2
        case = one_node(name, *inputs, outputs=outputs, **settings)
        cases.append(case)
        if draw.int(0, 2) == 0:  # ONNX Runtime lacks this layout, so the same case is transposed
            y, *last = case.oracle(case.model, case.runs[0])
            swapped = [x.swapaxes(0, 1) if getattr(x, "ndim", 0) == 3 else x for x in inputs]
            case = one_node(name, *swapped, outputs=outputs, layout=1, **settings)
            cases.append(case.gives(y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)))
    check(tmp_path, cases, of_largest=1e-5)


def test_stateful_layers(tmp_path, draw):
    cases = []
    for taps, dilation, length in itertools.product((1, 3), (1, 2), (0, 1, 6)):
        inputs = draw.floats(2, 3, length), draw.floats(3, 1, taps), draw.floats(3)
        past = draw.one_of(None, draw.floats(2, 3, (taps - 1) * dilation))
        settings = {"dilation": dilation, "activation": draw.one_of("none", "silu")}
        cases.append(one_node("CausalConvWithState", *inputs, past, outputs=2, opset=29, **settings))
    rules = "linear", "gated", "delta", "gated_delta"
    for rule, (q, kv, v), steps in itertools.product(rules, ((2, 2, 0), (4, 2, 0), (2, 2, 6)), (0, 3)):
        states = v or kv
        inputs = [draw.floats(2, steps, n, scale=0.5) for n in (3 * q, 3 * kv, 5 * states)]
        inputs.append(draw.one_of(None, draw.floats(2, states, 3, 5)))
        inputs.append(-abs(draw.floats(2, steps, states * draw.one_of(1, 3))) if "gated" in rule else None)
        inputs.append(draw.floats(2, steps, draw.one_of(1, states)) if "delta" in rule else None)
        settings = {"q_num_heads": q, "kv_num_heads": kv, "v_num_heads": v, "update_rule": rule}
        cases.append(one_node("LinearAttention", *inputs, outputs=3, opset=29, **settings))
    check(tmp_path, [case.by(reference) for case in cases])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantizing(tmp_path, draw, dtype):
    x, cases = draw.floats(3, 7, 4, scale=3), []
    blocks = [((3, 3, 4), {"block_size": 3}), ((3, 7, 1), {"axis": -1, "block_size": 4})]
    for shape, settings in [((), {}), ((1,), {}), ((7,), {}), ((3,), {"axis": 0}), ((4,), {"axis": -1}), *blocks]:
        scale, zero = draw.scales(*shape), draw.bytes(dtype, *shape)
        cases.append(one_node("QuantizeLinear", x, scale, zero, **settings))
        for given in (zero, None):
            cases.append(one_node("DequantizeLinear", draw.bytes(dtype, *x.shape), scale, given, **settings))
    halves, one = np.float32([-np.inf, -300, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 300, np.inf]), np.float32(1)
    cases.append(one_node("QuantizeLinear", halves, one, dtype(3)))
    cases.append(one_node("QuantizeLinear", halves, one, output_dtype=getattr(TensorProto, dtype.__name__.upper())))
    cases.append(one_node("DequantizeLinear", draw.bytes(np.int32, 5), draw.scales()))
    cases += [one_node("DynamicQuantizeLinear", values, outputs=3) for values in (x, abs(x), -abs(x), 0 * x)]
    check(tmp_path, cases, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_integer_products(tmp_path, draw, dtype):
    """Both operands have one type, since ONNX Runtime saturates sums of mixed ones on some CPUs."""
    cases = []
    for batch, depth, each in itertools.product(((), (2,)), (5, 256, 700), ((), (4,))):
        a, b = draw.bytes(dtype, *batch, 3, depth), draw.bytes(dtype, depth, 4)
        zeros = draw.bytes(dtype), draw.bytes(dtype, *each)
        cases.append(one_node("MatMulInteger", a, Weight(b), *zeros))
        scales = draw.scales(), draw.scales(*each), depth * draw.scales()
        cases.append(one_node("QLinearMatMul", a, scales[0], zeros[0], b, scales[1], zeros[1], scales[2], zeros[0]))
    # An odd sum above 2^24, which float32 cannot hold.
    low, top = dtype(np.iinfo(dtype).min), np.full((1, 1, 1001), np.iinfo(dtype).max, dtype)
    total = np.full((1, 1, 1), 255 * 255 * 1001, np.int32)
    cases.append(one_node("MatMulInteger", top, top.swapaxes(1, 2), low, low).gives(total))
    cases.append(one_node("ConvInteger", top, top, low, low).gives(total))
    a, b, rows = draw.bytes(dtype, 3, 3), draw.bytes(dtype, 3, 3), draw.bytes(dtype, 3)
    cases.append(one_node("MatMulInteger", a, b, rows).gives((a.astype(np.int32) - rows[:, None]) @ b))
    for i in range(18):
        dims, groups, channels = 1 + i % 3, draw.int(1, 2), draw.one_of(2, 40)
        kernel = draw.ints(dims, 1, 3)
        x, w = draw.bytes(dtype, 2, groups * channels, *draw.ints(dims, 5, 6)), draw.bytes(dtype, 4, channels, *kernel)
        settings, (x_zero, w_zero) = draw.windows(kernel) | {"group": groups}, (draw.bytes(dtype), draw.bytes(dtype))
        cases.append(one_node("ConvInteger", x, w, x_zero, w_zero, **settings))
        inputs = x, draw.scales(), x_zero, w, draw.scales(4), w_zero, 30 * draw.scales(), x_zero
        cases.append(one_node("QLinearConv", *inputs, np.int32(draw.ints(4, -9000, 9000)), **settings))
    check(tmp_path, cases, rtol=0, atol=0)
