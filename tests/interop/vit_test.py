"""Checks wick's ViTs against Transformers' and timm's, and ImageNet's names. The weights are downloaded once."""

import json
from pathlib import Path

import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

from tests.fixtures import make_image_references
from tests.interop.programs import run

VIT = "google/vit-base-patch16-224"
PHOTOGRAPH = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")


def predict(model, classes, *flags):
    """The probabilities and the labels, in the order of the classes."""
    output = run("wick", "predict", model, PHOTOGRAPH, "--json", "--top", str(classes), *flags)
    top = sorted(json.loads(output)["predictions"][0]["top"], key=lambda entry: entry["index"])
    return torch.tensor([entry["probability"] for entry in top]), [entry["label"] for entry in top]


@torch.no_grad()
def predict_with_transformers(source):
    model, loading = transformers.AutoModelForImageClassification.from_pretrained(source, output_loading_info=True)
    assert not any(loading.values())
    pixels = transformers.AutoImageProcessor.from_pretrained(source, backend="pil")(Image.open(PHOTOGRAPH)).pixel_values
    labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
    return model(torch.tensor(pixels[0])[None]).logits.softmax(1)[0], labels


def test_vit_is_transformers():
    expected, names = predict_with_transformers(VIT)
    for weights, error in [("f32", 1e-4), ("f16", 0.02), ("int8", 0.3)]:
        probabilities, labels = predict(VIT, 1000, "--weights", weights)
        print(weights, "log-probabilities differ by", (probabilities.log() - expected.log()).abs().max().item())
        torch.testing.assert_close(probabilities.log(), expected.log(), rtol=0, atol=error)
        assert labels == names
        assert probabilities.argmax() == expected.argmax()


@pytest.mark.parametrize("name", ["vit_tiny_patch16_224.augreg_in21k_ft_in1k", "resnet18.a1_in1k"])
@torch.no_grad()
def test_timms_models_have_timms_probabilities_and_names(name):
    model = timm.create_model(f"hf-hub:timm/{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open(PHOTOGRAPH))[None]).softmax(1)[0]
    probabilities, labels = predict(f"timm/{name}", 1000)
    print(name, "log-probabilities differ by", (probabilities.log() - expected.log()).abs().max().item())
    torch.testing.assert_close(probabilities.log(), expected.log(), rtol=0, atol=2e-4)
    assert labels == timm.data.ImageNetInfo().label_descriptions()


def test_transformers_opens_a_vit_that_wick_has_tuned(tmp_path):
    photograph = Image.open(PHOTOGRAPH)
    for name, box in {"face": (150, 100, 370, 340), "médaille": (250, 400, 500, 600)}.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        photograph.crop(box).save(tmp_path / "photos" / name / "0.jpg")
    out = tmp_path / "model"
    flags = ["--tune", "lora", "--max-steps", "2"]
    run("wick", "train", "images", "--data", tmp_path / "photos", "--model", VIT, "--out", out, *flags)
    expected, names = predict_with_transformers(out)
    probabilities, labels = predict(out, 2)
    assert labels == names == ["face", "médaille"]
    assert abs(expected[0] - 0.5) > 0.01
    torch.testing.assert_close(probabilities, expected, rtol=0, atol=1e-5)


def test_the_references_can_be_made_again(tmp_path):
    make_image_references.record(tmp_path)
    for case in make_image_references.FOLDER.iterdir():
        results = [load_file(folder / "results.safetensors") for folder in (tmp_path / case.name, case)]
        torch.testing.assert_close(*results, rtol=0, atol=5e-6)
