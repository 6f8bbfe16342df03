"""Writes models of real shapes with random weights, the same ones in each format that a side reads."""

import functools
import json
import warnings
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from bench.peers.compare.row import Shape, Store
from bench.peers.compare.work import Arrays, Options

GPT2: Options = {
    "model_type": "gpt2",
    "architectures": ["GPT2LMHeadModel"],
    "vocab_size": 50257,
    "n_positions": 1024,
    "n_layer": 12,
    "n_embd": 768,
    "n_head": 12,
    "activation_function": "gelu_new",
    "attn_pdrop": 0.1,
    "embd_pdrop": 0.1,
    "resid_pdrop": 0.1,
}


def gpt2_shapes() -> dict[str, Shape]:
    width = GPT2["n_embd"]
    block = {"ln_1": (width,), "attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
    block |= {"ln_2": (width,), "mlp.c_fc": (width, 4 * width), "mlp.c_proj": (4 * width, width)}
    modules = {f"h.{i}.{name}": shape for i in range(GPT2["n_layer"]) for name, shape in block.items()}
    modules["ln_f"] = (width,)
    shapes = {"wte.weight": (GPT2["vocab_size"], width), "wpe.weight": (GPT2["n_positions"], width)}
    for name, shape in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return {f"transformer.{name}": shape for name, shape in shapes.items()}


def write_folder(store: Store, config: Options, shapes: dict[str, Shape], dtype: str) -> str:
    def values(name: str, shape: Shape) -> object:
        is_scale = len(shape) == 1 and name.endswith("weight")
        return (store.normal(shape, 0.02) + np.float32(is_scale)).astype(dtype)

    folder = store.folder / config["model_type"]
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    weights = {name: values(name, shape) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return str(folder)


@functools.cache
def gpt2(store: Store) -> str:
    return write_folder(store, GPT2, gpt2_shapes(), "float32")


def lora_weights(store: Store, rank: int) -> str:
    """B is not zero, as it would be at first, so that A has a gradient."""
    shapes = {"A": (rank, GPT2["n_embd"]), "B": (3 * GPT2["n_embd"], rank)}
    weights = {
        f"base_model.model.transformer.h.{i}.attn.c_attn.lora_{matrix}.weight": store.normal(shape, 0.02)
        for i in range(GPT2["n_layer"])
        for matrix, shape in shapes.items()
    }
    return store.save(weights, "lora")


def exported(store: Store, name: str, model: Any) -> str:  # noqa: ANN401
    """The ONNX file of a classifier of images."""
    import torch

    path, images = str(store.folder / f"{name}.onnx"), torch.randn(1, 3, 224, 224)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this exporter is the older one; the newer needs further packages
        torch.onnx.export(model.eval(), images, path, input_names=["images"], output_names=["logits"], dynamo=False)
    return path


@functools.cache
def resnet18(store: Store) -> Options:
    import torch
    import torchvision

    torch.manual_seed(store.random.integers(2**32))
    model, images = torchvision.models.resnet18(), torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        model(images)  # moves the running statistics off 0 and 1, where a fault in folding them would not show
    weights: Arrays = {name: values.numpy() for name, values in model.state_dict().items()}
    return {"weights": store.save(weights, "resnet18"), "onnx": exported(store, "resnet18", model)}


@functools.cache
def mobilenet(size: str, store: Store) -> Options:
    import torch
    import torchvision

    torch.manual_seed(store.random.integers(2**32))
    model = torchvision.models.get_model(f"mobilenet_v3_{size}")
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # or the activations would fade to nothing on their way through
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return {"onnx": exported(store, f"mobilenet_{size}", model)}
