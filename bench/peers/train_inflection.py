"""Times PyTorch's training of the `base` TagTransformer at its best, and prints one JSON object."""

import argparse
import json
import random
import time
from pathlib import Path

import torch

from bench.peers.tag_transformer import BOS, EOS, UNK, Options, TagTransformer, pad

Example = tuple[list[int], list[int]]
Batch = list[Example]


def read_examples(path: Path) -> tuple[list[Example], Options]:
    """Reads clean lines of lemma, form and tags, separated by tabs."""
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines() if line]
    characters = sorted({character for lemma, form, _ in rows for character in lemma + form})
    tags = sorted({tag for _, _, joined in rows for tag in joined.split(";")})
    character_id = {character: i for i, character in enumerate(characters, start=UNK + 1)}
    tag_id = {tag: i for i, tag in enumerate(tags, start=UNK + 1 + len(characters))}
    examples = [
        (
            [BOS, *(tag_id[tag] for tag in joined.split(";")), *(character_id[c] for c in lemma), EOS],
            [BOS, *(character_id[c] for c in form), EOS],
        )
        for lemma, form, joined in rows
    ]
    tgt_vocab_size = UNK + 1 + len(characters)
    return examples, Options(tgt_vocab_size + len(tags), tgt_vocab_size, nb_attr=len(tags))


def padded_tokens(batches: list[Batch]) -> int:
    return sum(len(batch) * max(len(example[side]) for example in batch) for batch in batches for side in (0, 1))


def tokens_per_example(examples: list[Example]) -> float:
    return sum(len(src) + len(tgt) for src, tgt in examples) / len(examples)


def sorted_batches(examples: list[Example], size: int) -> list[Batch]:
    """One epoch from short to long, sorted by source or by target first, whichever pads less."""

    def sorted_by(side: int) -> list[Batch]:
        ordered = sorted(examples, key=lambda example: (len(example[side]), len(example[1 - side])))
        return [ordered[start : start + size] for start in range(0, len(ordered), size)]

    return min(sorted_by(0), sorted_by(1), key=padded_tokens)


def fair_sample(batches: list[Batch], count: int) -> list[Batch]:
    """Batches at even intervals through the sorted epoch, so that each length has its share, in random order."""
    sample = [batches[(2 * i + 1) * len(batches) // (2 * count)] for i in range(count)]
    random.Random(0).shuffle(sample)
    return sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--warm-up", type=int, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    examples, options = read_examples(args.data)
    batches = fair_sample(sorted_batches(examples, args.batch_size), args.steps)
    # Collating ahead of the clock is a favour that wick's own figure does not get.
    tensors = [(pad([src for src, _ in batch]), pad([tgt for _, tgt in batch])) for batch in batches]
    model = TagTransformer(options).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, betas=(0.9, 0.98), fused=True)

    def step(src: torch.Tensor, tgt: torch.Tensor) -> float:
        optimizer.zero_grad()
        loss = model.loss(src.to(args.device), tgt.to(args.device))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        return float(loss.item())

    for src, tgt in tensors[: args.warm_up]:
        step(src, tgt)
    start = time.perf_counter()
    losses = [step(src, tgt) for src, tgt in tensors]
    seconds = time.perf_counter() - start

    timed = [example for batch in batches for example in batch]
    report = {
        "version": torch.__version__,
        "steps": len(losses),
        "loss": losses[-1],
        "examples_per_second": len(timed) / seconds,
        "tokens_per_example": tokens_per_example(timed),
        "tokens_per_example_in_file": tokens_per_example(examples),
        "tokens_per_example_padded": padded_tokens(batches) / len(timed),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
