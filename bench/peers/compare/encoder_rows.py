"""The rows that embed sentences with all-MiniLM-L6-v2, whose files and ONNX export they download."""

import functools
from pathlib import Path

import numpy as np

from bench.peers.compare.row import Limit, Row, Side, Store
from bench.peers.compare.work import Options

# From 3 to 115 words, and 27 on average. A sentence has two tokens more than words.
WORDS = np.rint(np.exp(np.linspace(0, 1, 256) ** 1.2 * np.log(115 / 3)) * 3).astype(int)
LAYER_WEIGHTS = 6 * (4 * 384 * 384 + 2 * 384 * 1536)


@functools.cache
def minilm(store: Store) -> Options:
    """Beside the export as it is, there is one in which ONNX Runtime's own optimizer has fused what it can."""
    from huggingface_hub import hf_hub_download, snapshot_download
    from onnxruntime.transformers.optimizer import optimize_model

    files = ["*.json", "vocab.txt", "model.safetensors"]
    model = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
    onnx, fused = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), str(store.folder / "minilm.onnx")
    optimize_model(onnx, "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(fused)
    return {"model": model, "onnx": onnx, "fused": fused}


def sentences(store: Store, lengths: list[int]) -> Options:
    """Of random whole words, in random order."""
    files = minilm(store)
    words = [w for w in Path(files["model"], "vocab.txt").read_text().split() if w.isascii() and w.isalpha()]
    lines = [
        " ".join(words[i] for i in store.random.integers(len(words), size=n)) for n in store.random.permutation(lengths)
    ]
    return files | {"inputs": store.save({"lines": np.frombuffer("\n".join(lines).encode(), np.uint8)})}


def encoder_rows() -> list[Row]:
    settings = [Side("onnx", f"ONNX Runtime, sorted batches of {n}", {"batch": n}) for n in (32, 16, 8, 4)]
    settings.append(Side("onnx", "ONNX Runtime, fused, sorted batches of 8", {"batch": 8, "onnx": "{fused}"}))
    many = Row(
        "model/minilm/embed",
        "MiniLM, 256 sentences of mixed length",
        "embedding",
        lambda store: sentences(store, list(WORDS)),
        settings,
        1.25,
        flops=float(sum(2 * n * LAYER_WEIGHTS + 6 * 4 * n * n * 384 for n in WORDS + 2)),
        amount=(len(WORDS), "sentences"),
        limits=[Limit("resident", 1)],
    )
    first = Row(
        "model/minilm/first",
        "MiniLM, from its files to one embedding",
        "first_embedding",
        lambda store: sentences(store, [20]),
        [
            Side("onnx", "ONNX Runtime", {"batch": 1}),
            Side("onnx", "ONNX Runtime, fused", {"batch": 1, "onnx": "{fused}"}),
        ],
        1,
    )
    return [many, first]
