"""Checks wick's ResNets against timm's and torchvision's. The pretrained weights are downloaded once."""

import json
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.interop import winograd
from tests.interop.programs import run

PRETRAINED = "timm/resnet18.a1_in1k"
PHOTOGRAPH = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")


def trace(model, folder, **inputs):
    save_file({name: values.contiguous() for name, values in inputs.items()}, folder / "inputs")
    run("resnet-trace", model, folder / "inputs", folder / "results")
    return load_file(folder / "results")


def save_as_model(network, architecture, folder):
    config = {"architecture": architecture, "num_classes": network.fc.out_features, "input_size": [3, 64, 64]}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return folder


def preprocess(network, path):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return transform(Image.open(path).convert("RGB"))[None]


def predicted_probabilities(model, path, classes):
    (prediction,) = json.loads(run("wick", "predict", model, path, "--json", "--top", str(classes)))["predictions"]
    return torch.tensor([entry["probability"] for entry in sorted(prediction["top"], key=lambda entry: entry["index"])])


@pytest.fixture(scope="module")
def pretrained():
    return timm.create_model(f"hf-hub:{PRETRAINED}", pretrained=True).eval().requires_grad_(False)


@pytest.fixture
def photograph():
    if not PHOTOGRAPH.exists():
        pytest.skip("the photograph comes with Debian's python-matplotlib-data, which is not installed")
    return PHOTOGRAPH


def test_pretrained_logits_are_timms(pretrained, photograph, tmp_path):
    torch.manual_seed(0)
    images = torch.cat([preprocess(pretrained, photograph), torch.randn(2, 3, 224, 224)])
    logits = trace(PRETRAINED, tmp_path, images=images)["logits"]
    torch.testing.assert_close(logits, pretrained(images), rtol=0, atol=1e-3)


@pytest.mark.parametrize("variant", ["as shipped", "wide", "grey", "small"])
def test_probabilities_from_a_file_are_timms(pretrained, photograph, variant, tmp_path):
    path = photograph
    if variant != "as shipped":
        image = Image.open(photograph)
        changed = {"wide": image.crop((0, 50, 512, 351)), "grey": image.convert("L"), "small": image.reduce(5)}
        path = tmp_path / "photograph.jpg"
        changed[variant].save(path)
    expected = pretrained(preprocess(pretrained, path))[0].softmax(0)
    actual = predicted_probabilities(PRETRAINED, path, 1000)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0.02)
    assert actual.argmax() == expected.argmax()


@pytest.mark.parametrize("architecture", ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"])
def test_each_depth_takes_torchvisions_state_and_gives_its_logits(architecture, tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.get_model(architecture, num_classes=7).requires_grad_(False)
    images = torch.randn(4, 3, 45, 70)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            module.weight.uniform_(0.1, 0.5)
            module.bias.normal_(0, 0.1)
    network(images)  # makes the running statistics fit
    logits = trace(save_as_model(network, architecture, tmp_path), tmp_path, images=images)["logits"]
    torch.testing.assert_close(logits, network.eval()(images), rtol=0, atol=1e-3)


def torchvision_steps(state, batches, labels, lr, algorithm="direct"):
    """What resnet-trace gives: the first logits, the losses, and the final state."""
    network = torchvision.models.resnet18().to(batches.dtype)
    network.load_state_dict(state)
    if algorithm == "winograd":
        winograd.use_in(network)
    logits = network.eval()(batches[0]).detach()
    network.train()
    optimizer = torch.optim.SGD(network.parameters(), lr=lr, momentum=0.9, weight_decay=1e-4)
    losses = []
    for images, targets in zip(batches, labels, strict=True):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(images), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return {"logits": logits, "losses": torch.stack(losses), **network.state_dict()}


def errors(results, exact, before):
    """Those of the logits, the losses and the weights. A weight's is measured against how far the steps moved it, so
    one that was left alone gives 1."""
    assert results.keys() == exact.keys()

    def error(name, origin=0):
        return ((results[name] - exact[name]).double().norm() / (exact[name] - origin).double().norm()).item()

    return [error("logits"), error("losses"), max(error(name, start) for name, start in before.items())]


def drifts(pretrained, folder, seed, dtype, images, side):
    """How far five steps stray from PyTorch's float64: for each algorithm, wick's errors and then PyTorch's own."""
    torch.manual_seed(seed)
    before = pretrained.state_dict()
    batches, labels, lr = torch.randn(5, images, 3, side, side, dtype=dtype), torch.randint(1000, (5, images)), 0.001
    exact = torchvision_steps(before, batches.double(), labels, lr)
    inputs = {"images": batches[0].float().clone(), "batches": batches, "labels": labels}
    inputs["lr"] = torch.tensor(lr, dtype=torch.float64)
    return {
        algorithm: [
            errors(trace(PRETRAINED, folder, **inputs, **{algorithm: torch.ones(1)}), exact, before),
            errors(torchvision_steps(before, batches, labels, lr, algorithm), exact, before),
        ]
        for algorithm in ["direct", "winograd"]
    }


def test_five_sgd_steps_in_float64_are_torchvisions(pretrained, tmp_path):
    for ours, theirs in drifts(pretrained, tmp_path, 0, torch.float64, 4, 32).values():
        assert max(ours + theirs) < 1e-5


@pytest.fixture(scope="module")
def float32_drifts(pretrained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drifts")
    return [drifts(pretrained, folder, seed, torch.float32, 8, 96) for seed in range(12)]


@pytest.mark.parametrize("algorithm", ["direct", "winograd"])
def test_float32_strays_no_further_than_pytorch_does_with_the_same_algorithm(float32_drifts, algorithm):
    ours, theirs = torch.tensor([run[algorithm] for run in float32_drifts]).log().unbind(1)
    print(f"{algorithm}: logits, losses, weights: wick {ours.mean(0).exp()}, PyTorch {theirs.mean(0).exp()}")
    excess = ours - theirs
    # The logits show the rounding itself, which hardly depends on the seed.
    assert excess[:, 0].exp().max() < 2
    # In training, roundings flip ReLUs and change the winners of pooling. One run's drift is then a matter of luck, in
    # PyTorch too, by a factor of fifty. So the mean excess is judged by its own standard error.
    mean, error = excess[:, 1:].mean(0), excess[:, 1:].std(0) / len(excess) ** 0.5
    assert (3 * error[1]).exp() < 6, "the weights differ too much for this test to see a fault"
    assert (mean < 3 * error).all()


def test_what_timm_exports_opens(pretrained, photograph, tmp_path):
    timm.models.save_for_hf(pretrained, tmp_path, model_config={"my_note": "exported"}, safe_serialization=True)
    expected = pretrained(preprocess(pretrained, photograph))[0].softmax(0)
    torch.testing.assert_close(predicted_probabilities(tmp_path, photograph, 1000), expected, rtol=0, atol=1e-3)


def test_timm_opens_a_resnet_that_wick_has_trained(photograph, tmp_path):
    image = Image.open(photograph)
    for name, left in [("left", 0), ("right", 400)]:
        (tmp_path / "data" / name).mkdir(parents=True)
        for top in range(0, 500, 100):
            image.crop((left, top, left + 80, top + 80)).save(tmp_path / "data" / name / f"{top}.png")
    out = tmp_path / "model"
    run("wick", "train", "images", "--data", tmp_path / "data", "--out", out, "--model", PRETRAINED, "--epochs", "3")

    network = timm.create_model(f"local-dir:{out}", pretrained=True).eval().requires_grad_(False)
    assert network.pretrained_cfg["label_names"] == ["left", "right"]
    expected = network(preprocess(network, photograph))[0].softmax(0)
    assert (expected - 0.5).abs().max() > 1e-3
    torch.testing.assert_close(predicted_probabilities(out, photograph, 2), expected, rtol=0, atol=1e-4)
