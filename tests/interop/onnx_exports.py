"""Exports small networks of many families with both of PyTorch's exporters, as folders that onnx-cases runs.

Exporting takes minutes in all, so the folders stay in the user's cache until a package or their recipe changes.
"""

import functools
import inspect
import os
import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

import onnx
from tests.interop.onnx_cases import Case, write

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick"
EXPORTERS = ["torchscript", "dynamo"]
EXPORTED_BATCH, TRIED_BATCHES = 2, (3, 1)
ONE_BLOCK_EACH = (1, 1, 1, 1)

# The library, the side of the images, and the settings that make the network shallower than its name says.
NETWORKS = {
    "DenseNet": ("torchvision", 64, {"growth_rate": 8, "block_config": (2, 2, 2, 2), "num_init_features": 16}),
    "SwinTransformer": (
        "torchvision",
        56,
        {"patch_size": [4, 4], "embed_dim": 24, "depths": [2, 1], "num_heads": [3, 6], "window_size": [7, 7]},
    ),
    "googlenet": ("torchvision", 96, {"aux_logits": False, "init_weights": False, "transform_input": True}),
    "mobilenet_v3_small": ("torchvision", 224, {}),
    "resnet18": ("torchvision", 64, {}),
    "ShuffleNetV2": ("torchvision", 96, {"stages_repeats": [2, 2, 2], "stages_out_channels": [24, 48, 96, 192, 256]}),
    "squeezenet1_1": ("torchvision", 100, {}),
    "cait_xxs24_224": ("timm", 64, {"img_size": 64, "depth": 1}),
    "edgenext_xx_small": ("timm", 64, {"depths": ONE_BLOCK_EACH}),
    "levit_128s": ("timm", 224, {"depth": (1, 1, 1)}),
    "MlpMixer": ("timm", 64, {"img_size": 64, "num_blocks": 2, "embed_dim": 64}),
    "MetaFormer": ("timm", 64, {"depths": ONE_BLOCK_EACH, "dims": (16, 32, 48, 64)}),
    "mobilevit_xxs": ("timm", 64, {}),
    "pvt_v2_b0": ("timm", 64, {"depths": ONE_BLOCK_EACH}),
    "resnest14d": ("timm", 64, {"channels": (16, 32, 32, 64)}),
    "test_convnext": ("timm", 64, {}),
    "test_efficientnet": ("timm", 75, {"pad_type": "same"}),
    "test_mambaout": ("timm", 64, {"depths": ONE_BLOCK_EACH}),
    "test_nfnet": ("timm", 64, {}),
    "test_vit": ("timm", 160, {"depth": 2}),
    "xcit_nano_12_p16_224": ("timm", 64, {"img_size": 64, "depth": 1}),
}


def images(count, side, seed):
    """Coloured blocks with noise on them. Noise alone would give all images the same mean, and so the same scores."""
    rng = np.random.default_rng(seed)
    blocks = np.arange(side) * 3 // side
    colours = rng.normal(size=(count, 3, 3, 3)) + rng.normal(size=(count, 3, 1, 1))
    return (colours[:, :, blocks][..., blocks] + 0.5 * rng.normal(size=(count, 3, side, side))).astype(np.float32)


@functools.lru_cache(maxsize=1)
def network(name):
    """With random weights that keep the signal alive: the usual ones zero whole branches, or shrink them to 1e-6."""
    import timm  # these take seconds to import, and a full cache needs none of them
    import torch
    import torchvision

    library, side, settings = NETWORKS[name]
    torch.manual_seed(0)
    make = getattr((timm if library == "timm" else torchvision).models, name)
    model = make(**settings)
    with torch.no_grad():
        for key, values in model.named_parameters():
            if key.endswith("weight") and values.ndim > 1:
                values.normal_(0, ((2 if values.ndim == 4 else 1) / values[0].numel()) ** 0.5)
            elif key.endswith("bias"):
                values.normal_(0, 0.1)
            else:
                values.uniform_(0.5, 1.5)
        for module in model.modules():
            if hasattr(module, "running_mean"):
                module.momentum = 1.0
        model(torch.from_numpy(images(8, side, seed=0)))
    return model.eval()


def export(model, example, exporter):
    """Gives the ModelProto, with a batch size that may vary."""
    import torch

    sizes = (
        {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}], "verbose": False}
        if exporter == "dynamo"
        else {"dynamic_axes": {"images": {0: "batch"}}}
    )
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder) / "model.onnx"
        example = (torch.from_numpy(example),)
        torch.onnx.export(model, example, path, dynamo=exporter == "dynamo", input_names=["images"], **sizes)
        return onnx.load(path)


def exported(name, exporter):
    """The folder, which holds the file and ONNX Runtime's results for it."""
    folder = CACHE / "onnx-exports" / f"{name}-{exporter}"
    versions = [version(package) for package in ("torch", "torchvision", "timm", "onnxscript", "onnxruntime")]
    recipe = repr([versions, NETWORKS[name], TRIED_BATCHES, *map(inspect.getsource, (images, network, export))])
    if not (folder / "recipe").exists() or (folder / "recipe").read_text() != recipe:
        shutil.rmtree(folder, ignore_errors=True)
        side = NETWORKS[name][1]
        model = export(network(name), images(EXPORTED_BATCH, side, seed=1), exporter)
        write(Case(name, model, [{"images": images(n, side, seed=1 + n)} for n in TRIED_BATCHES]), folder)
        (folder / "recipe").write_text(recipe)
    return folder
