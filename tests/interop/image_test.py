"""Checks that wick decodes and preprocesses images to the very values of Pillow, torchvision and timm."""

import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from timm.data import create_transform
from torchvision.datasets import ImageFolder
from torchvision.transforms.functional import pil_to_tensor


def run_wick(command, path, out, *arguments):
    program = Path(os.environ["WICK_BIN"]) / "data-tool"
    words = [program, command, path, out, *map(str, arguments)]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return load_file(out)


def noise(mode, height, width, seed=0):
    channels = Image.getmodebands(mode)
    return Image.frombytes(mode, (width, height), np.random.default_rng(seed).bytes(height * width * channels))


def assert_decodes_to(path, expected):
    actual = run_wick("decode", path, path.with_name("out"))["image"]
    torch.testing.assert_close(actual, pil_to_tensor(expected), rtol=0, atol=0)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_blocks": 2}]
)
def test_jpeg(tmp_path, mode, options):
    path = tmp_path / "image.jpg"
    noise(mode, 45, 67).save(path, **options)
    assert_decodes_to(path, Image.open(path).convert("L" if mode == "L" else "RGB"))


@pytest.mark.parametrize(("mode", "result"), [("1", "L"), ("L", "L"), ("P", "RGB"), ("RGB", "RGB")])
def test_png(tmp_path, mode, result):
    image = noise("RGB", 45, 67).convert(mode)
    image.save(tmp_path / "image.png")
    assert_decodes_to(tmp_path / "image.png", image.convert(result))


@pytest.mark.parametrize(("mode", "result"), [("LA", "L"), ("RGBA", "RGB")])
def test_alpha_is_pasted_on_white(tmp_path, mode, result):
    image = noise(mode, 45, 67)
    image.save(tmp_path / "image.png")
    white = Image.new(result, image.size, "white")
    white.paste(image.convert(result), mask=image.getchannel("A"))
    assert_decodes_to(tmp_path / "image.png", white)


@pytest.mark.parametrize("name", ["image.jpg", "image.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    exif[0x0112] = orientation
    noise("RGB", 70, 131).save(tmp_path / name, exif=exif)
    assert_decodes_to(tmp_path / name, ImageOps.exif_transpose(Image.open(tmp_path / name)))


def random_case(seed):
    rng = random.Random(seed)
    size = rng.choice([(rng.randint(1, 400), rng.randint(1, 400))] * 4 + [(1500, 7), (7, 1500)])
    height = rng.randint(1, 100)
    width = rng.choice([height, rng.randint(1, 100)])
    crop_pct = rng.choice([1.0, 0.95, 0.875, rng.uniform(0.3, 1)])
    crop_mode = rng.choice(["center", "squash"])
    # To keep the aspect ratio for an input that is not square, timm resizes bilinearly whatever it is asked.
    interpolation = "bilinear" if crop_mode == "center" and height != width else rng.choice(["bilinear", "bicubic"])
    return rng.choice(["L", "RGB"]), size, (rng.choice([1, 3]), height, width), crop_pct, crop_mode, interpolation


@pytest.mark.parametrize(
    "case", [("RGB", (1200, 1600), (3, 224, 224), 0.95, "center", "bicubic"), *map(random_case, range(150))], ids=str
)
def test_preprocessing(tmp_path, case):
    mode, size, shape, crop_pct, crop_mode, interpolation = case
    image = noise(mode, *size)
    image.save(tmp_path / "image.png", compress_level=0)
    transform = create_transform(
        shape, crop_pct=crop_pct, crop_mode=crop_mode, interpolation=interpolation, mean=[0.45], std=[0.22]
    )
    actual = run_wick("preprocess", tmp_path / "image.png", tmp_path / "out", *shape, *case[3:])["image"]
    torch.testing.assert_close(actual, transform(image.convert("L" if shape[0] == 1 else "RGB")), rtol=0, atol=0)


def test_a_folder_has_torchvision_s_classes_and_order(tmp_path):
    names = ["b/10.png", "b/9.PNG", "b/z/0.jpg", "B/0.jpeg", "10/0.png", "2/0.png", "é/猫.png", "a b/0.JPG"]
    for seed, name in enumerate(names):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        noise("RGB", 5, 6, seed).save(path)
    theirs = ImageFolder(tmp_path / "data", transform=pil_to_tensor)
    expected = {f"{index} {theirs.classes[label]}": image for index, (image, label) in enumerate(theirs)}
    torch.testing.assert_close(run_wick("dataset", tmp_path / "data", tmp_path / "out"), expected, rtol=0, atol=0)
