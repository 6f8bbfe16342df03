"""Checks the 16-bit KV cache against Transformers, and guessing ahead against plain steps, on a pretrained model."""

import json
from pathlib import Path

import pytest
import torch
import transformers

from tests.interop.programs import run

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Real prose that every Debian system has.
PROSE = " ".join(Path("/usr/share/common-licenses/GPL-3").read_text().split()[60:220])
COPY = f"{PROSE}\n\nThe same again:\n\n{PROSE[:40]}"


def tokens(count, *flags):
    flags = ["--prompt", COPY, "--max-tokens", str(count), "--ignore-eos", "--json", *flags]
    return json.loads(run("wick", "generate", SMOL, *flags))["tokens"]


def test_greedy_tokens_from_a_16_bit_cache_are_transformers():
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(SMOL).encode(COPY)
    ours = tokens(100, "--kv-cache", "f16")
    with torch.no_grad():
        logits = model(torch.tensor([prompt + ours[:-1]])).logits[0, len(prompt) - 1 :]
    assert logits.argmax(-1).tolist() == ours


@pytest.mark.parametrize("flags", [["--weights", "q4_0"], ["--weights", "q8_0", "--temperature", "0.7"]])
def test_guessing_changes_no_token(flags):
    assert tokens(120, *flags) == tokens(120, *flags, "--no-guessing")
