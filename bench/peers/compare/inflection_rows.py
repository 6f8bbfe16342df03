"""The rows that train the `base` TagTransformer: against PyTorch, in fp16, and with more threads, batch or data."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.peers.compare.row import Limit, Row, Side, Store, with_both_mallocs
from bench.peers.compare.work import Options

BATCH = 128
STEPS = 6  # in a run
FEW = 2 * BATCH  # the examples in the smaller of two files


@functools.cache
def prepare(data: Path, store: Store) -> Options:
    import torch

    from bench.peers.tag_transformer import TagTransformer
    from bench.peers.train_inflection import read_examples

    examples, shape = read_examples(data)
    torch.manual_seed(store.random.integers(2**32))
    weights = {name: values.numpy().copy() for name, values in TagTransformer(shape).state_dict().items()}
    batch = [examples[i] for i in store.random.integers(len(examples), size=10 * BATCH)]
    inputs = {}
    for i, side in enumerate(("source", "target")):
        inputs[side] = np.concatenate([example[i] for example in batch])
        inputs[f"{side}_lengths"] = np.array([len(example[i]) for example in batch])

    # The larger file is the smaller ten times over, so that it is exactly ten times the work.
    lines = list(filter(None, data.read_text(encoding="utf-8").splitlines()))
    few = "".join(f"{lines[i]}\n" for i in store.random.integers(len(lines), size=FEW))
    files = {"few": few, "many": 10 * few, "data": "".join(f"{line}\n" for line in lines)}
    for name, text in files.items():
        (store.folder / f"{name}.tsv").write_text(text, encoding="utf-8")
    return {
        **{name: str(store.folder / f"{name}.tsv") for name in files},
        "inputs": store.save(inputs, "inflection-batch"),
        "weights": store.save(weights, "inflection"),
        "src_vocab_size": shape.src_vocab_size,
        "tgt_vocab_size": shape.tgt_vocab_size,
        "checked": 16,
        "batch_size": BATCH,
        "steps": STEPS,
        "dtype": "float32",
    }


def flops_per_example(data: Path, width: int = 256, layers: int = 2) -> float:
    """Six for each weight that a token meets. Attention's scores and the output layer are small, and left out."""
    rows = [line.split("\t") for line in data.read_text(encoding="utf-8").splitlines() if line]
    if not rows or any(len(row) != 3 for row in rows):
        raise ValueError("its lines must be a lemma, a form and tags, separated by tabs")
    source = sum(len(lemma) + len(tags.split(";")) + 2 for lemma, _, tags in rows)
    target = sum(len(form) + 1 for _, form, _ in rows)
    # A source token meets 12 width^2 in an encoder layer and 2 in a decoder layer, where a target token meets 14.
    return 6 * 14 * width**2 * layers * (source + target) / len(rows)


def inflection_rows(data: Path, language: str, threads: int) -> list[Row]:
    flops = flops_per_example(data)
    base = Row("", "", "inflection", functools.partial(prepare, data), [], tolerance=1e-3)

    def row(name: str, detail: str, examples: int, ours: Options, peers: list[Side], target: float) -> Row:
        return replace(
            base,
            name=name,
            title=f"TagTransformer training, {detail}",
            ours=Side("wick", "wick", ours),
            peers=peers,
            target=target,
            flops=flops * examples,
            amount=(examples, "examples"),
        )

    run, half = STEPS * BATCH, {"steps": STEPS // 2}
    fp32 = row("model/tagtransformer/fp32", language, run, {}, with_both_mallocs("PyTorch, sorted"), 2)
    peer = Side("wick", "wick, fp32")
    fp16 = row("model/tagtransformer/fp16", f"{language}, fp16", run, {"dtype": "float16"}, [peer], 1)
    peer = Side("wick", "wick, 1 thread", {"threads": 1, **half})
    two = row("scaling/threads", "2 threads", run // 2, {"threads": 2, **half}, [peer], 1.8)
    peer = Side("wick", "wick, batches of 32", {"batch_size": 32, "steps": 20})
    batch = row("scaling/batch", "batches of 320", 640, {"batch_size": 320, "steps": 2}, [peer], 1)
    peer = Side("wick", f"wick, {FEW} examples", {"data": "{few}", "steps": 0}, scale=0.1)
    more = row("scaling/data", f"an epoch of {10 * FEW:,}", 10 * FEW, {"data": "{many}", "steps": 0}, [peer], 1)
    return [
        replace(fp32, limits=[Limit("resident", 250e6, relative=False)]),
        replace(fp16, limits=[Limit("activations", 0.65)], tolerance=2e-2),
        *([two] if threads > 1 else []),
        replace(batch, limits=[Limit("tensors", 10)]),
        replace(more, limits=[Limit("resident", 10)]),
    ]
