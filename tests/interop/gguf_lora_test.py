"""Checks adapters that are trained on GGUF files, or written as such, with PEFT and llama.cpp."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gguf
import numpy
import peft
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from tests.interop import llama_peer
from tests.interop.language_test import LICENCE, encode, load, randomized, some_tokens, trace
from tests.interop.programs import run

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif("WICK_LLAMA_CPP" not in os.environ, reason="WICK_LLAMA_CPP must name llama.cpp's sources"),
]

SIZES = {"vocab_size": 300, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
EVERYWHERE = ".*(_proj|embed_tokens|lm_head)"
PATTERNS = {"rank_pattern": {"k_proj": 3}, "alpha_pattern": {"v_proj": 1}, "use_rslora": True}
# The model's config, and the adapter's.
CASES = {
    "llama": (SIZES, {"target_modules": EVERYWHERE, **PATTERNS}),
    "mistral": (SIZES | {"sliding_window": None, "head_dim": 32}, {"target_modules": "all-linear"}),
    "qwen2": (SIZES, {"target_modules": EVERYWHERE}),
    "qwen3": (SIZES | {"head_dim": 32}, {"target_modules": "all-linear"}),
    "gemma3_text": (SIZES | {"head_dim": 32, "query_pre_attn_scalar": 32}, {"target_modules": "all-linear"}),
    "gpt2": (
        {"vocab_size": 300, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 256, "n_ctx": 256},
        {"target_modules": "all-linear", "fan_in_fan_out": True},
    ),
}
TOKENS = some_tokens(1, 40)


def distance(actual, expected):
    """As a share of what is expected. A shift of all a token's logits means nothing."""
    actual, expected = (x - x.mean(-1, keepdim=True) for x in (actual, expected))
    return ((actual - expected).norm() / expected.norm()).item()


def change_in_wick(base, adapter, tokens, folder):
    return (trace(base, folder, adapter, tokens=tokens)["logits"] - trace(base, folder, tokens=tokens)["logits"])[0]


def change_in_llama_cpp(base, adapter, tokens):
    ids = tokens[0].tolist()
    return torch.as_tensor(llama_peer.logits(base, ids, adapter) - llama_peer.logits(base, ids))


def change_in_peft(base, adapter, tokens):
    model = peft.PeftModel.from_pretrained(load(base), adapter).eval()
    with torch.no_grad():
        adapted = model(tokens).logits
        with model.disable_adapter():
            return (adapted - model(tokens).logits)[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Each model as the folder NAME and as NAME.gguf, and an adapter from PEFT in NAME-adapter."""
    root = tmp_path_factory.mktemp("small")
    for name, (fields, options) in CASES.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name, bos_token_id=1, eos_token_id=2, **fields)
        randomized(transformers.AutoModelForCausalLM.from_config(config)).save_pretrained(root / name)
        model = peft.get_peft_model(load(root / name), peft.LoraConfig(r=4, lora_alpha=6, **options))
        randomized(model, "lora_").save_pretrained(root / f"{name}-adapter")
    llama_peer.convert([(root / name, root / f"{name}.gguf", "--outtype", "f32") for name in CASES])
    return root


@pytest.mark.parametrize("name", CASES)
def test_an_exported_adapter_changes_llama_cpps_logits_as_it_does_pefts(name, small, tmp_path):
    base, adapter, exported = small / f"{name}.gguf", small / f"{name}-adapter", tmp_path / "adapter.gguf"
    run("wick", "export-adapter", adapter, "--out", exported)
    expected = change_in_peft(small / name, adapter, TOKENS)
    assert expected.std() > 0.05
    assert distance(change_in_llama_cpp(base, exported, TOKENS), expected) < 1e-2  # its GELU is a table of 16 bits
    for form in (adapter, exported):
        assert distance(change_in_wick(base, form, TOKENS, tmp_path), expected) < 1e-3

    run("wick", "export-adapter", base, "--adapter", exported, "--out", tmp_path / "back")
    assert distance(change_in_peft(small / name, tmp_path / "back", TOKENS), expected) < 1e-4


def test_llama_cpps_converter_writes_the_same_tensors(small, tmp_path):
    adapter, ours, theirs = small / "mistral-adapter", tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    script = Path(os.environ["WICK_LLAMA_CPP"], "convert_lora_to_gguf.py")
    flags = ["--base", small / "mistral", "--outtype", "f32", "--outfile", theirs]
    subprocess.run([sys.executable, script, adapter, *flags], check=True)
    run("wick", "export-adapter", adapter, "--out", ours)
    numpy.testing.assert_equal(*({x.name: x.data for x in gguf.GGUFReader(path).tensors} for path in (ours, theirs)))
    changes = [change_in_wick(small / "mistral", form, TOKENS, tmp_path) for form in (adapter, theirs)]
    assert torch.equal(*changes)


def test_an_adapter_trained_on_four_bits_runs_in_peft_and_llama_cpp(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")
    llama_peer.convert([(folder, tmp_path / "f16.gguf", "--outtype", "f16")])
    base = llama_peer.quantize(tmp_path / "f16.gguf", tmp_path / "q4_0.gguf", "q4_0")
    text = LICENCE.read_text()[:1100]
    (tmp_path / "text.txt").write_text(text)
    adapter, exported = tmp_path / "adapter", tmp_path / "adapter.gguf"
    flags = ["--max-steps", "6", "--lr", "0.005", "--targets", "q_proj,k_proj,v_proj", "--gguf", exported, "--json"]
    result = run("wick", "train", "lora", "--model", base, "--data", tmp_path / "text.txt", "--out", adapter, *flags)
    assert json.loads(result)["finished"]

    tokens = encode(folder, text)[:, :100]
    on_floats = change_in_wick(folder, adapter, tokens, tmp_path)
    on_blocks = change_in_wick(base, adapter, tokens, tmp_path)
    assert on_floats.std() > 0.5
    errors = {
        "peft": distance(change_in_peft(folder, adapter, tokens), on_floats),
        "f16": distance(change_in_llama_cpp(tmp_path / "f16.gguf", exported, tokens), on_floats),
        "q4_0": distance(change_in_llama_cpp(base, exported, tokens), on_blocks),
    }
    print(errors)
    assert errors["peft"] < 1e-3
    assert errors["f16"] < 1e-2
    assert errors["q4_0"] < 0.2  # each side rounds its activations to 8 bits, with the adapter and without
