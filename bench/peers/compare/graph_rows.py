"""The rows in which wick, ONNX Runtime and OpenVINO run the same ONNX file."""

import functools
import importlib.util
import string
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.peers.compare import model_files as files
from bench.peers.compare.encoder_rows import LAYER_WEIGHTS, minilm
from bench.peers.compare.model_rows import RESNET_FLOPS
from bench.peers.compare.row import Limit, Row, Side, Store
from bench.peers.compare.work import Arrays, Options

PEERS = [
    Side("onnx", "ONNX Runtime"),
    Side("onnx", "ONNX Runtime, fixed shapes, bound", {"fixed": True}),
    Side("openvino", "OpenVINO"),
]
# A small model may lose more by handing work over than a second thread gains.
ONE_THREAD = [replace(s, label=f"{s.label}, 1 thread", options=s.options | {"threads": 1}) for s in PEERS[1:]]
FUSED = Side("onnx", "ONNX Runtime, fused", {"onnx": "{fused}"})

Inputs = Callable[[Store], Arrays]
Model = Callable[[Store], Options]


def packaged(package: str, pattern: str) -> Model:
    """A file in its maker's wheel, which is not imported."""

    def find(_store: Store) -> Options:
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.submodule_search_locations, f"{package} is not installed"
        return {"onnx": str(max(Path(next(iter(spec.submodule_search_locations))).rglob(pattern)))}

    return find


def photo(store: Store) -> Arrays:
    return {"images": store.normal((1, 3, 224, 224))}


def page(height: int, width: int, store: Store) -> Arrays:
    """Lines of random words. In noise a detector finds nothing, and there would be only zeros to compare."""
    from PIL import Image, ImageDraw, ImageFont

    def word() -> str:
        return "".join(store.random.choice(list(string.ascii_lowercase), size=store.random.integers(2, 9)))

    image = Image.new("RGB", (width, height), "white")
    for top in range(4, height - 40, 48):
        ImageDraw.Draw(image).text((8, top), " ".join(word() for _ in range(12)), "black", ImageFont.load_default(30))
    pixels: Any = np.asarray(image, np.float32).transpose(2, 0, 1)[None]
    return {"x": np.ascontiguousarray(pixels / 127.5 - 1)}


def sentence(length: int, store: Store) -> Arrays:
    ids = store.random.integers(1000, 30000, size=(1, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def chunk(store: Store) -> Arrays:
    """512 samples, after the 64 that came before them."""
    return {"input": store.normal((1, 576), 0.1), "state": store.normal((2, 1, 128), 0.3), "sr": np.array(16000)}


def row(name: str, title: str, model: Model, inputs: Inputs, flops: float, *peers: Side) -> Row:
    return Row(
        f"model/onnx/{name}",
        f"ONNX: {title}",
        "graph",
        lambda store: model(store) | {"inputs": store.save(inputs(store))},
        [*PEERS, *peers],
        0.9,
        flops=flops,
        limits=[Limit("start", 1), Limit("own", 1)],
    )


def mobilenet_row(size: str, flops: float) -> Row:
    model = functools.partial(files.mobilenet, size)
    return row(f"mobilenet/{size}", f"MobileNetV3 {size}, one image", model, photo, flops)


def minilm_row(length: int) -> Row:
    flops = 2 * length * LAYER_WEIGHTS + 6 * 4 * length * length * 384
    inputs = functools.partial(sentence, length)
    return row(f"minilm/{length}", f"MiniLM, {length} tokens", minilm, inputs, flops, FUSED)


def ocr_row(name: str, title: str, height: int, width: int, flops: float, *peers: Side) -> Row:
    model, inputs = packaged("rapidocr", f"*_{name}_*.onnx"), functools.partial(page, height, width)
    return replace(
        row(f"ocr/{name}", f"PP-OCR {title}, {height}x{width}", model, inputs, flops, *peers), tolerance=1e-3
    )


def graph_rows() -> list[Row]:
    resnet = row("resnet18", "ResNet-18, one image", files.resnet18, photo, RESNET_FLOPS)
    silero = packaged("silero_vad", "silero_vad.onnx")
    return [
        replace(resnet, name="model/resnet18/onnx", target=1.5, winograd=True),
        mobilenet_row("small", 2 * 56.5e6),
        mobilenet_row("large", 2 * 216.6e6),
        minilm_row(16),
        minilm_row(128),
        row("silero", "Silero VAD, 32 ms of sound", silero, chunk, 0, *ONE_THREAD),
        ocr_row("det", "detector", 640, 640, 8.7e9),
        ocr_row("cls", "classifier", 48, 192, 33e6, *ONE_THREAD),
        ocr_row("rec", "recognizer", 48, 320, 2.2e9),
    ]
