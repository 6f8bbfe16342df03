"""The rows that run wick and llama.cpp on one GGUF file, which llama.cpp has quantized."""

import functools
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.peers.compare.model_rows import DECODED, tokens
from bench.peers.compare.row import Limit, Row, Shape, Side, Store
from bench.peers.compare.work import Options

VOCABULARY = 49152
HEAD_SIZE = 64


@dataclass(frozen=True)
class SmolLm2:
    name: str
    layers: int
    width: int
    inner: int
    key_heads: int

    def layer_shapes(self) -> dict[str, Shape]:
        shared = self.key_heads * HEAD_SIZE
        shapes: dict[str, Shape] = {"attn_norm": (self.width,), "ffn_norm": (self.width,)}
        shapes |= {
            f"attn_{name}": (shared if name in "kv" else self.width, self.width) for name in ("q", "k", "v", "output")
        }
        shapes |= {"ffn_gate": (self.inner, self.width), "ffn_up": (self.inner, self.width)}
        return shapes | {"ffn_down": (self.width, self.inner)}


@dataclass(frozen=True)
class Kind:
    """A type of file, by llama.cpp's name."""

    name: str
    bits: float  # for each weight of the layers, at these widths
    head_bits: float
    decoding: float  # the targets
    prompt: float
    tolerance: float  # each side rounds its activations, and llama.cpp also those of 16-bit weights


SMALL, LARGE = SmolLm2("135M", 30, 576, 1536, 3), SmolLm2("360M", 32, 960, 2560, 5)
F16 = Kind("F16", 16, 16, 1.15, 1.25, 1e-2)
Q8_0 = Kind("Q8_0", 8.5, 8.5, 1.25, 2, 0.1)
Q4_0 = Kind("Q4_0", 4.5, 8.5, 1.15, 1.25, 0.1)
Q4_K_M = Kind("Q4_K_M", 5.5, 8.5, 1.15, 1.25, 0.1)  # mostly Q5_0, since few rows are a multiple of 256


def random_vocabulary(store: Store) -> tuple[list[str], list[str]]:
    """Tokens and merges, as many as the real model has, since reading them is part of the start."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    known = dict.fromkeys([*map(chr, visible), *(chr(256 + i) for i in range(256 - len(visible)))])
    pieces = [piece for piece in known if piece.isascii() and piece.islower()]
    merges = []
    while len(known) < VOCABULARY:
        left, right = (pieces[int(share**3 * len(pieces))] for share in store.random.random(2))
        if len(left + right) <= 9 and left + right not in known:
            known[left + right] = None
            pieces.append(left + right)
            merges.append(f"{left} {right}")
    return list(known), merges


def write_random_model(store: Store, model: SmolLm2, path: Path) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    pieces, merges = random_vocabulary(store)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(pieces)
    writer.add_token_merges(merges)
    writer.add_context_length(8192)
    writer.add_block_count(model.layers)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.inner)
    writer.add_head_count(model.width // HEAD_SIZE)
    writer.add_head_count_kv(model.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(100000)
    shapes: dict[str, Shape] = {"token_embd": (VOCABULARY, model.width), "output_norm": (model.width,)}
    shapes |= {f"blk.{i}.{name}": shape for i in range(model.layers) for name, shape in model.layer_shapes().items()}
    for name, shape in shapes.items():
        values = store.normal(shape, 0.02)
        writer.add_tensor(f"{name}.weight", values.astype(np.float16) if len(shape) == 2 else values + 1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@functools.cache
def model_file(store: Store, model: SmolLm2, kind: Kind) -> str:
    import llama_cpp as llama
    from llama_cpp._utils import suppress_stdout_stderr

    path = store.folder / f"smollm2-{model.name}-{kind.name}.gguf"
    if kind is F16:
        write_random_model(store, model, path)
        return str(path)
    how = llama.llama_model_quantize_default_params()
    how.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind.name}")
    source = model_file(store, model, F16)
    with suppress_stdout_stderr(disable=False):
        status = llama.llama_model_quantize(source.encode(), bytes(path), how)
    if status != 0:
        sys.exit(f"scripts/compare: llama.cpp could not quantize to {kind.name}")
    return str(path)


def rows_for(model: SmolLm2, kind: Kind) -> list[Row]:
    layers = model.layers * sum(math.prod(shape) for shape in model.layer_shapes().values())
    head = VOCABULARY * model.width
    name, title = f"model/smollm2-{model.name}/{kind.name}".lower(), f"SmolLM2-{model.name} {kind.name}"

    def text(store: Store, prompt: int, following: int) -> Options:
        inputs = tokens(store, {"vocab_size": VOCABULARY}, prompt, following)
        return {"model": model_file(store, model, kind), "inputs": inputs}

    settings = [
        Side("llama", "llama.cpp"),
        Side("llama", "llama.cpp, flash attention", {"flash": True}),
        Side("llama", "llama.cpp, flash attention, not mapped", {"flash": True, "mapped": False}),
    ]
    decoding = Row(
        f"{name}/decode",
        f"{title}, decoding",
        "language",
        lambda store: text(store, 16, DECODED),
        settings,
        kind.decoding,
        enough_share=0.9 if kind is F16 else 0.85,
        traffic=(kind.bits * layers + kind.head_bits * head) / 8,
        passes=DECODED,
        amount=(DECODED, "tokens"),
        limits=[] if kind is F16 else [Limit("own", 1)],
        tolerance=kind.tolerance,
    )
    in_pieces = [Side("llama", f"{side.label}, batches of 64", side.options | {"batch": 64}) for side in settings[:2]]
    prompt = replace(
        decoding,
        name=f"{name}/prompt",
        title=f"{title}, a 256-token prompt",
        prepare=lambda store: text(store, 256, 0),
        peers=settings + in_pieces,
        target=kind.prompt,
        enough_share=None,
        flops=2 * (256 * layers + head),
        integers=kind is not F16,
        passes=1,
        amount=(256, "tokens"),
    )
    start = Row(
        f"{name}/start",
        f"{title}, from the file to the first token",
        "language_start",
        lambda store: text(store, 16, 0),
        settings,
        1,
        traffic=decoding.traffic,
        tolerance=kind.tolerance,
    )
    return [decoding, prompt] if kind is F16 else [decoding, prompt, start]


def gguf_rows() -> list[Row]:
    files = [(SMALL, F16), (SMALL, Q8_0), (SMALL, Q4_0), (SMALL, Q4_K_M), (LARGE, Q8_0), (LARGE, Q4_0)]
    return [row for model, kind in files for row in rows_for(model, kind)]
