"""Whisper base in each format that a side reads. Its weights are the real ones, which decide how long it writes."""

import functools
import json
import shutil
import struct
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from bench.peers.compare.row import Store

MODEL = "openai/whisper-base"
GGML_MAGIC = 0x67676D6C
GGML_FILE_TYPES = {"F16": 1, "Q8_0": 2007}  # the thousands are the version of the quantized blocks
# From the parts of Transformers' names to those of whisper.cpp's, in this order.
GGML_NAMES = {
    "model.": "",
    "layers": "blocks",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


@functools.cache
def whisper() -> str:
    from huggingface_hub import snapshot_download

    return str(snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"]))


@functools.cache
def ctranslate2(store: Store) -> str:
    from ctranslate2.converters import TransformersConverter

    folder = store.folder / "whisper-ctranslate2"
    TransformersConverter(whisper()).convert(str(folder))
    shutil.copy(Path(whisper(), "tokenizer.json"), folder)
    return str(folder)


def token_bytes() -> list[bytes]:
    """Byte-level BPE spells a visible byte as itself, and the others as the characters from U+0100 on."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    ids = json.loads(Path(whisper(), "vocab.json").read_text("utf-8"))
    return [bytes(map(byte_of.__getitem__, token)) for token in sorted(ids, key=ids.get)]


@functools.cache
def ggml(store: Store, kind: str) -> str:
    """The sizes, the mel filters, the tokens and the tensors, one after the other. `kind` is F16 or Q8_0."""
    import gguf

    config = json.loads(Path(whisper(), "config.json").read_text())
    sizes = ["vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"]
    sizes += ["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins"]
    filters = np.array(json.loads(Path(whisper(), "preprocessor_config.json").read_text())["mel_filters"], np.float32)
    tokens = token_bytes()

    def integers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}i", *values)

    path = store.folder / f"whisper-{kind}.bin"
    with path.open("wb") as file:
        file.write(integers(GGML_MAGIC, *(config[name] for name in sizes), GGML_FILE_TYPES[kind]))
        file.write(integers(*filters.shape) + filters.tobytes())
        file.write(integers(len(tokens)) + b"".join(integers(len(token)) + token for token in tokens))
        for name, values in load_file(Path(whisper(), "model.safetensors")).items():
            for ours, theirs in GGML_NAMES.items():
                name = name.replace(ours, theirs)
            stored = "F32" if values.ndim == 1 or "positional" in name else "F16" if values.ndim == 3 else kind
            shape = (len(values), 1) if "conv" in name and values.ndim == 1 else values.shape
            file.write(integers(len(shape), len(name), gguf.GGMLQuantizationType[stored], *reversed(shape)))
            file.write(name.encode() + gguf.quantize(values, gguf.GGMLQuantizationType[stored]).tobytes())
    return str(path)
