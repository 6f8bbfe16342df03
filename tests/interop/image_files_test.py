"""Checks that WebP, and JPEGs with trailers or stray bytes, decode to the very pixels that Pillow gives."""

import io
import os
import random
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image, ImageOps
from safetensors.numpy import load_file


def noise(mode: str, seed: int = 0) -> Image.Image:
    return Image.frombytes(mode, (67, 45), random.Random(seed).randbytes(45 * 67 * Image.getmodebands(mode)))


def encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_decodes_to(folder: Path, file: bytes, expected: Image.Image) -> None:
    (folder / "image").write_bytes(file)
    program = Path(os.environ["WICK_BIN"]) / "data-tool"
    subprocess.run([program, "decode", folder / "image", folder / "out"], check=True)
    np.testing.assert_array_equal(load_file(folder / "out")["image"].transpose(1, 2, 0), np.asarray(expected))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"save_all": True, "append_images": [noise("RGB", 1)]}])
@pytest.mark.parametrize("orientation", [1, 6])
def test_webp(tmp_path: Path, mode: str, options: dict[str, Any], orientation: int) -> None:
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encoded(noise(mode), "WEBP", exif=exif, **options)
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image.convert("RGB"), mask=image.getchannel("A"))
    assert_decodes_to(tmp_path, file, white)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xda", b"\xff\xd3", b"\xff\xd9"])
@pytest.mark.parametrize("count", [1, 17, 3000])
def test_stray_bytes_before_a_marker(tmp_path: Path, options: dict[str, Any], marker: bytes, count: int) -> None:
    file = encoded(noise("RGB"), "JPEG", **options).replace(marker, b"x" * count + marker)
    assert_decodes_to(tmp_path, file, Image.open(io.BytesIO(file)))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("seed", range(10))
def test_a_trailer_in_place_of_the_end_marker(tmp_path: Path, options: dict[str, Any], seed: int) -> None:
    file = encoded(noise("RGB", seed), "JPEG", **options)
    assert_decodes_to(tmp_path, file[:-2] + random.Random(seed).randbytes(2000), Image.open(io.BytesIO(file)))
