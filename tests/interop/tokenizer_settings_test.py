"""Checks that the files beside a tokenizer.json give the ids and texts that they give in AutoTokenizer."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer

END = "<|endoftext|>"
TEXTS = ["The capital", " a b", f"a {END} b{END}c", "x <a> <b> <c>y<own> <pad> <s><img> <x> z", ""]
CONFIG = "tokenizer_config.json"
DECODER = {
    "1000": {"content": "<b>", "lstrip": True},
    "258": {"content": "<a>", "special": True},
    "256": {"content": END, "special": True, "rstrip": True},
    "257": {"content": "<own>", "special": False, "normalized": True},
}
PAD = {"content": "<pad>", "lstrip": True, "rstrip": True, "normalized": False, "single_word": False}
SETTINGS: list[dict[str, dict[str, Any]]] = [
    {},
    {CONFIG: {"add_prefix_space": True}},
    {CONFIG: {"add_prefix_space": False}},
    {CONFIG: {"add_bos_token": True, "add_eos_token": True, "bos_token": END, "eos_token": END}},
    {CONFIG: {"added_tokens_decoder": DECODER}},
    {CONFIG: {"added_tokens_decoder": DECODER, "pad_token": "<b>", "add_prefix_space": True}},
    {CONFIG: {"added_tokens_decoder": {"258": {"content": "<a>"}}}},
    {CONFIG: {"added_tokens_decoder": DECODER, "split_special_tokens": True}},
    {CONFIG: {"additional_special_tokens": ["<x>"], "image_token": "<img>", "pad_token": "<pad>", "bos_token": "<s>"}},
    {CONFIG: {"extra_special_tokens": ["<x>", "<a>"], "pad_token": {"__type": "AddedToken", **PAD}}},
    {CONFIG: {"extra_special_tokens": {"image_token": "<img>"}, "eos_token": "<own>", "unk_token": None}},
    {CONFIG: {"clean_up_tokenization_spaces": True, "model_max_length": 2}},
    {"added_tokens.json": {"<b>": 259, "<a>": 258}},
    {"added_tokens.json": {"<pad>": 258}, "special_tokens_map.json": {"pad_token": PAD, "mask_token": "<c>"}},
    {"special_tokens_map.json": {"pad_token": PAD, "additional_special_tokens": ["<x>"]}},
    {CONFIG: {"pad_token": "<a>"}, "special_tokens_map.json": {"pad_token": "<b>"}},
    {CONFIG: {"added_tokens_decoder": DECODER}, "added_tokens.json": {"<c>": 260}},
]
CLASSES = [
    ("gpt2", None),
    ("llama", None),
    ("llama", "GPT2TokenizerFast"),
    ("gpt2", "PreTrainedTokenizerFast"),
    ("llama", "LlamaTokenizer"),
]


def write_tokenizer(path: Path, add_prefix_space: bool) -> None:
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END])
    tokenizer.add_tokens([AddedToken("<own>")])
    tokenizer.save(str(path))


def run_wick(command: str, folder: Path, given: bytes, option: str) -> bytes:
    (folder / "input").write_bytes(given)
    program = Path(os.environ["WICK_BIN"]) / "tokenizer-tool"
    return subprocess.check_output([program, command, folder / "tokenizer.json", folder / "input", option])


@pytest.mark.parametrize(("model_type", "name"), CLASSES)
@pytest.mark.parametrize("number", range(len(SETTINGS)))
def test_settings(tmp_path: Path, model_type: str, name: str | None, number: int) -> None:
    write_tokenizer(tmp_path / "tokenizer.json", add_prefix_space=number % 2 == 0)
    files = {"config.json": {"model_type": model_type}, **SETTINGS[number]}
    if name:
        files[CONFIG] = {"tokenizer_class": name, **files.get(CONFIG, {})}
    for file, content in files.items():
        (tmp_path / file).write_text(json.dumps(content))
    theirs = AutoTokenizer.from_pretrained(tmp_path)

    expected = [theirs.encode(text) for text in TEXTS]
    lines = run_wick("encode", tmp_path, b"".join(text.encode() + b"\xff" for text in TEXTS), "add")
    assert [list(map(int, line.split())) for line in lines.splitlines()] == expected
    texts = run_wick("decode", tmp_path, lines, "skip").split(b"\xff")[:-1]
    assert [text.decode() for text in texts] == [theirs.decode(ids, skip_special_tokens=True) for ids in expected]
