"""Checks the tokenizers of GGUF files against llama.cpp in both directions, and what they save against Transformers.

The vocabularies of Llama 3 and Mistral come from the packages llama-models and mistral-common, which need none of
their dependencies for it.
"""

import base64
import functools
import importlib.util
import json
import os
import subprocess
import unicodedata
from pathlib import Path

import gguf
import pytest
from huggingface_hub import snapshot_download
from tokenizers import Regex, Tokenizer, models
from tokenizers import pre_tokenizers as pre

from tests.fixtures import make_gguf_tokenizers as made
from tests.interop.tokenizer_test import GPT2, LLAMA_WORDS, SMOL, assert_same, run, varied_texts

FIXTURES = Path(__file__).parents[1] / "fixtures/tokenizers"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN_WORDS = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
GPT4O_WORDS = TEKKEN_WORDS.replace(r"|\p{N}|", rf"{CONTRACTION}|\p{{N}}{{1,3}}|").replace("+|[^", f"+{CONTRACTION}|[^")
DEEPSEEK_CODER = ["[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", r"\p{N}"]
ALIASES = [
    *["phi-2", "mpt", "olmo", "mellum", "trillion", "granite-docling", "starcoder", "refact", "command-r", "exaone"],
    *["minerva-7b", "llama3", "llama-v3", "falcon3", "midm-2.0", "smaug-bpe", "deepseek-r1-qwen", "stablelm2"],
    *["megrez", "pixtral", "llama4"],
]


@functools.cache
def texts():
    """The peers know different versions of Unicode, so only the characters that Python knows are kept."""
    drawn = ["".join(c for c in text if unicodedata.category(c) != "Cn") for text in varied_texts()[:2000]]
    prose = (Path(__file__).parents[2] / "docs/architecture.md").read_text().split("\n\n")
    return made.TEXTS + drawn + prose


def wick_ids(path, given):
    lines = run("encode", path, b"".join(text.encode() + b"\xff" for text in given), "add").splitlines()
    return [list(map(int, line.split())) for line in lines]


def convert(source, out, size=0):
    subprocess.run([Path(os.environ["WICK_BIN"]) / "tokenizer-tool", "convert", source, out, str(size)], check=True)
    return out


def check_file(path, given=None):
    given = given or texts()
    ids = wick_ids(path, given)
    assert_same(given, ids, made.llama_ids(path, given))
    return ids


def check_saved(path, folder, ids):
    saved = Tokenizer.from_file(str(convert(path, folder) / "tokenizer.json"))
    assert_same(texts(), ids, [encoding.ids for encoding in saved.encode_batch_fast(texts())])


def packaged(package, name):
    spec = importlib.util.find_spec(package)
    if spec is None:
        pytest.skip(f"{package} is not installed")
    return Path(spec.submodule_search_locations[0]) / name


def from_ranks(ranked, specials, name):
    """A tiktoken vocabulary has no merges: any two tokens that spell a third merge, by the rank of that."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = {byte: 0x100 + i for i, byte in enumerate(byte for byte in range(256) if byte not in visible)}
    tokens = [base64.b64decode(token).decode("latin-1").translate(others) for token in ranked]
    known = set(tokens)
    merges = [f"{t[:i]} {t[i:]}" for t in tokens for i in range(1, len(t)) if t[:i] in known and t[i:] in known]
    keys = {"model": "gpt2", "pre": name, "tokens": tokens, "token_type": [1] * len(tokens), "merges": merges}
    keys |= {"bos_token_id": len(tokens), "eos_token_id": len(tokens) + 1}
    return made.with_added(keys, dict.fromkeys(specials, gguf.TokenType.CONTROL))


def llama3():
    lines = packaged("llama_models", "llama3/tokenizer.model").read_text().splitlines()
    return from_ranks([line.split()[0] for line in lines], ["<|begin_of_text|>", "<|end_of_text|>"], "llama-bpe")


def tekken():
    vocabulary = json.loads(packaged("mistral_common", "data/tekken_240718.json").read_text())["vocab"]
    return from_ranks([entry["token_bytes"] for entry in vocabulary[:130_072]], ["<s>", "</s>"], "tekken")


def mistral():
    return made.from_sentencepiece(packaged("mistral_common", "data/tokenizer.model.v1").read_bytes())


def trained():
    return made.scored_pairs([text.replace("\0", "") for text in texts() if "<" not in text], 6000)


def trained_like_gemma():
    runs = {character * count: gguf.TokenType.USER_DEFINED for character in " \n" for count in range(3, 9)}
    return made.with_added(trained(), runs) | {"add_space_prefix": False}


@functools.cache
def crossing():
    return made.byte_level([text for text in texts() if "<" not in text], 12_000)


@pytest.mark.parametrize("name", [*made.PRE_TOKENIZERS, None])
def test_pre_tokenizers(tmp_path, name):
    path = made.write(tmp_path / "in.gguf", crossing() | {"pre": name})
    check_saved(path, tmp_path, check_file(path))


def test_other_names_of_pre_tokenizers(tmp_path):
    keys = made.byte_level(made.TEXTS[:4], 420)
    for name in ALIASES:
        check_file(made.write(tmp_path / f"{name}.gguf", keys | {"pre": name}), made.TEXTS)


@pytest.mark.parametrize("make", [llama3, tekken, mistral, trained, trained_like_gemma])
def test_vocabularies_in_and_out_again(tmp_path, make):
    keys = make()
    path = made.write(tmp_path / "in.gguf", keys)
    ids = check_file(path)
    check_saved(path, tmp_path, ids)
    # By way of the saved tokenizer.json, which has merges and no scores.
    again = convert(tmp_path, tmp_path / "out.gguf", len(keys["tokens"]) + 3)
    assert_same(texts(), made.llama_ids(again, texts()), ids)


@pytest.mark.parametrize("model", [GPT2, SMOL])
def test_folders_keep_their_ids(tmp_path, model):
    folder = snapshot_download(model, allow_patterns=["config.json", "tokenizer.json", "tokenizer_config.json"])
    given = [text for text in texts() if not set(text) & set("\x04\x06\x13\x14\x16\x1d")]  # which SmolLM2 lacks
    assert_same(given, check_file(convert(folder, tmp_path / "out.gguf", 50_304), given), wick_ids(folder, given))


@pytest.mark.parametrize("name", ["llama", "mistral", "gemma", "qwen"])
def test_families_are_written(tmp_path, name):
    ids = check_file(convert(FIXTURES / name, tmp_path / "out.gguf", 512))
    if name == "mistral":  # the others have steps that llama.cpp lacks, which docs/gguf.md lists
        assert_same(texts(), ids, wick_ids(FIXTURES / name, texts()))


@pytest.mark.parametrize(
    ("patterns", "ignore_merges", "name"),
    [
        ([LLAMA_WORDS], True, "llama-bpe"),
        ([LLAMA_WORDS], False, "dbrx"),
        ([TEKKEN_WORDS], True, "tekken"),
        ([GPT4O_WORDS], False, "gpt-4o"),
        (DEEPSEEK_CODER, False, "deepseek-coder"),
    ],
)
def test_published_patterns_are_recognized(tmp_path, patterns, ignore_merges, name):
    alphabet = {token: i for i, token in enumerate(sorted(pre.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(alphabet, [], ignore_merges=ignore_merges))
    steps = [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
    tokenizer.pre_tokenizer = pre.Sequence([*steps, pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    path = convert(tmp_path, tmp_path / "out.gguf", 256)
    assert gguf.GGUFReader(path).fields["tokenizer.ggml.pre"].contents() == name
    check_file(path, made.TEXTS)


@pytest.mark.parametrize("name", ["byte-level", "sentencepiece"])
def test_transformers_opens_what_is_saved(tmp_path, name):
    from transformers import AutoTokenizer

    path = made.FOLDER / f"{name}.gguf"
    (convert(path, tmp_path) / "config.json").write_text('{"model_type": "llama"}')
    assert_same(texts(), AutoTokenizer.from_pretrained(tmp_path)(texts())["input_ids"], wick_ids(path, texts()))
