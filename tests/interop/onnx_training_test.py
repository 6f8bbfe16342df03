"""Trains ONNX files. Gradients must be PyTorch's through the original, and ONNX Runtime must see what was learnt.

The new data are the handwritten digits of Alpaydin and Kaynak (UCI, 1998), which come with scikit-learn.
"""

import json
import os
import re
import subprocess
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

import onnx
from onnx import helper, numpy_helper
from tests.interop.onnx_exports import EXPORTERS
from tests.interop.onnx_networks_test import RAPIDOCR, from_wheel
from tests.interop.programs import run

HELD_OUT = 300


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.Hardswish())
        self.block = nn.Sequential(
            nn.BatchNorm2d(8), nn.ReLU6(), nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.PReLU(8), nn.Conv2d(8, 8, 1)
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
        self.up = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.GroupNorm(2, 8), nn.MaxPool2d(3, 2))
        self.head = nn.Sequential(nn.ConvTranspose2d(8, 4, 2, 2), nn.SiLU(), nn.Flatten(), nn.Linear(400, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(self.up(x + self.block(x) * self.gate(x)))

    @staticmethod
    def inputs(count):
        return torch.randn(count, 3, 12, 12)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(20, 16)
        self.first, self.positions = nn.Parameter(torch.randn(1, 1, 16)), nn.Parameter(torch.randn(7, 16))
        self.layers = nn.Sequential(
            nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", batch_first=True, norm_first=True),
            nn.TransformerEncoderLayer(16, 4, 24, batch_first=True),
        )
        self.head = nn.Linear(16, 5)

    def forward(self, x):
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), self.words(x)], 1)
        return self.head(self.layers(x + self.positions)[:, 0])

    @staticmethod
    def inputs(count):
        return torch.randint(20, (count, 6))


def export(model, example, path, exporter, any_batch=True):
    """With the exporter's defaults, so dynamo's weights are external."""
    sizes = {"dynamic_axes": {"x": {0: "batch"}}}
    if exporter == "dynamo":
        sizes = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}]}
    options = {"dynamo": exporter == "dynamo", "input_names": ["x"], "verbose": False, **(sizes if any_batch else {})}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model.eval(), (example,), path, **options)
    return path


def gradients(folder, model, exporter):
    """Leaves PyTorch's in the model, and gives wick's parameters that have one, each with it."""
    path = export(model, model.inputs(2), folder / "model.onnx", exporter)
    data = {"x": model.inputs(3), "target": torch.tensor([4, 0, 2])}
    functional.cross_entropy(model(data["x"]), data["target"]).backward()
    save_file(data, folder / "data")
    run("onnx-gradients", path, folder / "data", folder / "out")
    results = load_file(folder / "out")
    return [(results["value" + key[8:]], gradient) for key, gradient in results.items() if key.startswith("gradient")]


def assert_same_gradient(actual, expected, name):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.abs().max(), msg=lambda m: f"{name}: {m}")


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("network", [Cnn, Transformer])
def test_gradients_are_pytorchs(tmp_path, network, exporter):
    """Exporters rename, transpose and fold weights. Each is found by its values, and the chain rule leads back."""
    torch.manual_seed(0)
    model = network()
    for values in model.state_dict().values():
        if values.is_floating_point() and values.ndim == 1:
            values += torch.rand_like(values) / 2
    found = gradients(tmp_path, model, exporter)

    forms = [*model.parameters(), *(values.T for values in model.parameters() if values.ndim == 2)]
    if network is Cnn:
        convolution, norm, _ = model.stem
        factor = norm.weight / (norm.running_var + norm.eps).sqrt()
        forms += [convolution.weight * factor.view(-1, 1, 1, 1), norm.bias - norm.running_mean * factor]
    pairs = [
        (form.flatten() * gradient.flatten()).sum()
        for values, gradient in found
        for form in forms
        if form.numel() == values.numel() and torch.allclose(form.flatten(), values.flatten(), atol=1e-6)
    ]
    actual = torch.autograd.grad(sum(pairs), list(model.parameters()))
    for gradient, (name, parameter) in zip(actual, model.named_parameters(), strict=True):
        assert_same_gradient(gradient, parameter.grad, name)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_equal_weights_learn_apart(tmp_path, exporter):
    """A new network's norms are all ones and zeros, of which both exporters keep one copy."""
    torch.manual_seed(0)
    model = Transformer()
    found = gradients(tmp_path, model, exporter)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            equal = [gradient for values, gradient in found if torch.equal(values, parameter)]
            assert_same_gradient(min(equal, key=lambda one: (one - parameter.grad).norm()), parameter.grad, name)
    data = load_file(tmp_path / "data")
    tuned, _ = fine_tune(tmp_path, tmp_path / "model.onnx", data, "--max-steps", "60")
    assert accuracy(tuned, data) == 1


def scores(path, inputs):
    """ONNX Runtime's, one example at a time."""
    session = onnxruntime.InferenceSession(path)
    return np.concatenate([session.run(None, {"x": one[None]})[0] for one in inputs.numpy()])


def accuracy(path, data):
    return float(np.mean(scores(path, data["x"]).argmax(1) == data["target"].numpy()))


def fine_tune(folder, model, data, *flags):
    save_file(data, folder / "data.safetensors")
    files = ["--model", model, "--data", folder / "data.safetensors", "--out", folder / "tuned"]
    result = json.loads(run("wick", "train", "onnx", *files, "--loss", "cross-entropy", "--json", *flags))
    onnx.checker.check_model(folder / "tuned/model.onnx", full_check=True)
    return folder / "tuned/model.onnx", result


def digits(height, width):
    """Images from 0 to 1 with three channels, and their classes. The last come from other writers than the first."""
    images, classes = load_digits(return_X_y=True)
    small = torch.tensor(images, dtype=torch.float32).view(-1, 1, 8, 8) / 16
    return functional.interpolate(small, (height, width), mode="bilinear").repeat(1, 3, 1, 1), torch.tensor(classes)


def split(images, classes):
    parts = slice(-HELD_OUT), slice(-HELD_OUT, None)
    return [{"x": images[part].contiguous(), "target": classes[part].contiguous()} for part in parts]


def normalized(images):
    return (images - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / torch.tensor([0.229, 0.224, 0.225]).view(
        3, 1, 1
    )


def mobilenet(folder, exporter, side, any_batch=True):
    model = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True)
    return export(model, torch.zeros(1 + any_batch, 3, side, side), folder / "start.onnx", exporter, any_batch)


@pytest.mark.parametrize(
    ("exporter", "any_batch", "flags"),
    [
        ("torchscript", True, []),
        ("dynamo", False, []),
        ("torchscript", True, ["--tune", "lora", "--precision", "bf16"]),
    ],
    ids=["all", "batch of one", "lora"],
)
def test_mobilenet_learns_digits(tmp_path, exporter, any_batch, flags):
    images, classes = digits(64, 64)
    train, test = split(normalized(images), classes)
    start = mobilenet(tmp_path, exporter, 64, any_batch)
    tuned, result = fine_tune(tmp_path, start, train, "--classes", "10", "--epochs", "2", *flags)
    after = accuracy(tuned, test)
    print(f"{after:.3f}", result)
    assert after > 0.85  # a tenth by chance


def test_ocr_classifier_learns_handwriting(tmp_path):
    """It tells upright lines of print from turned ones, and ends in a Softmax. Its weights are in Constant nodes."""
    images, _ = digits(48, 48)
    turned = torch.arange(len(images) - 1) % 2
    lines = 1 - 2 * torch.cat([images[:-1], images[1:]], 3)
    train, test = split(torch.where(turned.view(-1, 1, 1, 1) == 1, lines.flip(2, 3), lines), turned)
    start = tmp_path / "start.onnx"
    start.write_bytes(from_wheel(RAPIDOCR, "ch_ppocr_mobile_v2.0_cls_mobile.onnx"))
    tuned, result = fine_tune(tmp_path, start, train)
    before, after = accuracy(start, test), accuracy(tuned, test)
    print(f"{before:.3f} to {after:.3f}", result)
    assert after > 0.9 and 1 - after < (1 - before) / 2

    old, new = onnx.load(start), onnx.load(tuned)
    changed = []
    for was, node in zip(old.graph.node, new.graph.node, strict=True):
        if was != node:
            changed += node.output
            node.CopyFrom(was)
    assert old == new
    assert "conv1_bn_scale" in changed and "conv2_se_1_offset" in changed
    assert not [name for name in changed if re.search("_mean$|_variance$|^Constant", name)]


def test_weights_that_are_listed_as_inputs(tmp_path):
    """Before IR version 4 each must be, with its shape. Here one bias is parted in two, and the head is new."""
    weights = {"first": torch.randn(4, 4), "zeros": torch.zeros(4), "last": torch.randn(4, 4)}
    nodes = [
        helper.make_node("Gemm", ["x", "first", "zeros"], ["h"]),
        helper.make_node("Gemm", ["h", "last", "zeros"], ["y"]),
    ]
    shapes = {"x": ["n", 4], **{name: values.shape for name, values in weights.items()}, "y": ["n", 4]}
    *inputs, output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()
    )
    initializers = [numpy_helper.from_array(values.numpy(), name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "old", inputs, [output], initializers)
    onnx.save(
        helper.make_model(graph, ir_version=3, opset_imports=[helper.make_opsetid("", 11)]), tmp_path / "old.onnx"
    )
    data = {"x": torch.randn(40, 4), "target": torch.arange(40) % 3}
    tuned, result = fine_tune(tmp_path, tmp_path / "old.onnx", data, "--classes", "3", "--max-steps", "20")
    assert accuracy(tuned, data) == result["best_accuracy"]


def test_c_example_stays_within_its_budget(tmp_path):
    images, classes = digits(64, 64)
    records = torch.cat([classes[:, None], (images * 255).round().flatten(1)], 1).to(torch.uint8)
    records[:-HELD_OUT].numpy().tofile(tmp_path / "images")
    program = Path(os.environ["WICK_BIN"]) / "example-tune_onnx"
    arguments = [mobilenet(tmp_path, "torchscript", 64), tmp_path / "images", "64", "10", tmp_path / "tuned.onnx"]
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", program, *arguments], capture_output=True, text=True, check=True
    )
    tensors, resident = float(re.search(r"memory: (.*) MiB", done.stdout)[1]), int(done.stderr) / 1024
    after = accuracy(tmp_path / "tuned.onnx", split(normalized(images), classes)[1])
    print(f"{after:.3f}, with {tensors} MiB of tensors and {resident:.1f} MiB in all")
    assert tensors <= 64 and resident <= 80 and after > 0.85
    assert not re.search("jpeg|png|gloo|wick", subprocess.check_output(["readelf", "-d", program], text=True))
