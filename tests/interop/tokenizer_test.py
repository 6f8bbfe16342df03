"""Checks wick's ids and texts against those of Hugging Face's tokenizers. Two tokenizer files are downloaded once."""

import functools
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, processors
from tokenizers import pre_tokenizers as pre

GPT2 = "openai-community/gpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"]
FORMS = ["NFC", "NFD", "NFKC", "NFKD"]

ADDED = [
    AddedToken("<s>", special=True),
    AddedToken("</s>", special=True, rstrip=True),
    AddedToken("<mask>", special=True, lstrip=True),
    AddedToken("<m", normalized=False),
    AddedToken("<mask><mask>", normalized=False, lstrip=True, rstrip=True),
    AddedToken("ing", single_word=True),
    AddedToken("the cat", single_word=True, normalized=False),
    AddedToken("cafe\u0301", normalized=True),
    AddedToken("<o\u0308>", normalized=True, special=True),
    AddedToken("\ufb01n", normalized=False),
    AddedToken("   ", normalized=True),
    AddedToken("\t\t", normalized=False),
    AddedToken("日本", rstrip=True),
]
PHRASES = [
    *["the", " the", " cat", "The", " walking", "HTTPServer", "naïve", "café", "<ö>", "_", "-", "...", "--", "a"],
    *["'s", "'S", "'ll", "'LL", "n't", "'re", "'ſ", "’d", "3.14159", "1,000,000", "2024-01-31", "x²", "½", "Ⅷ"],
    *["def f(x):\n    return x ** 2\n", "if (a != b) {\r\n\treturn;\r\n}", '{"k": [1, null]}', "a/b.c?d=e&f#g"],
    *["👩\u200d👩\u200d👧", "👍🏽", "🇳🇿", "❤\ufe0f", "\ufeff", "\ufffd", "Ġ", "Ċ", "Привет", "你好，世界", "한국어"],
    *["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|im_", "<|endoftext", "<repo_name>"],
    *[token.content for token in ADDED],
]
SPACES = "      \n\n\t\r\v\f\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u3000"
BLOCKS = [
    *[(0, 0x7F), (0x20, 0x7E), (0x30, 0x39), (0x61, 0x7A), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x52F)],
    *[(0x590, 0x6FF), (0x900, 0xDFF), (0xE00, 0xFFF), (0x1100, 0x11FF), (0x1E00, 0x2BFF), (0x3040, 0x33FF)],
    *[(0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x10000, 0x1EFFF), (0x1F300, 0x1FAFF)],
    (0x20000, 0x10FFFF),
]
# Unicode has characters in no other planes, but for private use.
CHARACTERS = [chr(code) for code in [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xF0100), 0x10FFFF]]


def draw_part(generator):
    kind = generator.random()
    if kind < 0.45:
        return generator.choice(PHRASES)
    if kind < 0.6:
        return generator.choice(SPACES) * generator.choice([1, 1, 1, 2, 3, 4, 17])
    if kind < 0.7:
        return "".join(generator.choices(SPACES, k=generator.randint(1, 4)))
    first, last = generator.choice(BLOCKS)
    return "".join(chr(generator.randint(first, last)) for _ in range(generator.randint(1, 8)))


@functools.cache
def varied_texts():
    generator = random.Random(0)
    return ["".join(draw_part(generator) for _ in range(generator.randint(0, 14))) for _ in range(10_000)]


def published(model):
    return Path(hf_hub_download(model, "tokenizer.json"))


def derived(folder, model=GPT2, *, steps=None, normalizer=None, processor=None, added=(), **settings):
    """Writes a published tokenizer again with other stages, and with `settings` for its model."""
    tokenizer = Tokenizer.from_file(str(published(model)))
    if steps:
        tokenizer.pre_tokenizer = pre.Sequence(steps)
    if normalizer:
        tokenizer.normalizer = normalizer
    if processor:
        tokenizer.post_processor = processor
    tokenizer.add_tokens(list(added))
    content = json.loads(tokenizer.to_str())
    content["model"].update(settings)
    (folder / "tokenizer.json").write_text(json.dumps(content))
    return folder / "tokenizer.json"


def split(pattern, behavior="isolated", invert=False):
    return [pre.Split(pattern, behavior, invert), pre.ByteLevel(add_prefix_space=False, use_regex=False)]


def run(command, path, given, option):
    tool = Path(os.environ["WICK_BIN"]) / "tokenizer-tool"
    result = subprocess.run([tool, command, path, "/dev/stdin", option], input=given, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_same(inputs, actual, expected):
    wrong = [row for row in zip(inputs, actual, expected, strict=True) if row[1] != row[2]]
    if wrong:
        pytest.fail(f"{len(wrong)} differ, such as: {ascii(min(wrong, key=lambda row: len(row[0])))[:2000]}")


def check_encode(path, texts, add_special_tokens=True):
    given = b"".join(text.encode() + b"\xff" for text in texts)
    lines = run("encode", path, given, "add" if add_special_tokens else "bare").splitlines()
    expected = Tokenizer.from_file(str(path)).encode_batch_fast(texts, add_special_tokens=add_special_tokens)
    assert_same(texts, [list(map(int, line.split())) for line in lines], [encoding.ids for encoding in expected])


def check_decode(path):
    reference = Tokenizer.from_file(str(path))
    size = reference.get_vocab_size()
    generator = random.Random(1)
    # The first ids hold the single bytes, which make broken characters. Past the added tokens lie ids with no token.
    pools = [range(size), range(300), range(100, 260), range(size - 20, size + 5)]
    lists = [[generator.choice(generator.choice(pools)) for _ in range(count % 16)] for count in range(10_000)]
    given = "".join(" ".join(map(str, ids)) + "\n" for ids in lists).encode()
    for skip in (False, True):
        texts = run("decode", path, given, "skip" if skip else "keep").split(b"\xff")[:-1]
        assert_same(lists, [text.decode() for text in texts], reference.decode_batch(lists, skip_special_tokens=skip))


def around_every_character(spelling):
    starts = range(0, len(CHARACTERS), 16)
    return ["".join(spelling.format(character) for character in CHARACTERS[i : i + 16]) for i in starts]


@pytest.mark.parametrize("model", [GPT2, SMOL])
def test_published_tokenizers(tmp_path, model):
    path = shutil.copy(published(model), tmp_path)  # away from the files that name a class
    check_encode(path, varied_texts())
    check_decode(path)


@pytest.mark.parametrize("model", [GPT2, SMOL])
def test_huge_words(tmp_path, model):
    letters = "".join(random.Random(2).choices("etaoinsh", k=300_000))
    path = shutil.copy(published(model), tmp_path)
    check_encode(path, [letters, "a" * 300_001, " " * 300_000 + "x", "".join(varied_texts()[:3000])])


def test_llama_style(tmp_path):
    template = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 50257), ("</s>", 50258)])
    # With half of the merges gone, ignore_merges decides many words.
    merges = json.loads(published(GPT2).read_bytes())["model"]["merges"][:25_000]
    processor = processors.Sequence([processors.ByteLevel(), template])
    steps = split(Regex(LLAMA_WORDS))
    path = derived(tmp_path, steps=steps, processor=processor, added=ADDED, ignore_merges=True, merges=merges)
    check_encode(path, varied_texts())
    check_encode(path, varied_texts()[:1000], add_special_tokens=False)
    check_decode(path)


def test_qwen_style(tmp_path):
    steps = split(Regex(LLAMA_WORDS.replace("{1,3}", "")))
    path = derived(tmp_path, SMOL, steps=steps, normalizer=normalizers.NFC(), added=ADDED)
    check_encode(path, varied_texts())
    check_decode(path)


@pytest.mark.parametrize("use_regex", [False, True])
def test_prefix_space_after_runs_of_digits(tmp_path, use_regex):
    steps = [pre.Digits(individual_digits=False), pre.ByteLevel(add_prefix_space=True, use_regex=use_regex)]
    check_encode(derived(tmp_path, steps=steps, added=ADDED), varied_texts())


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_bytes(tmp_path, fuse):
    check_encode(derived(tmp_path, SMOL, unk_token="<|endoftext|>", fuse_unk=fuse), varied_texts())


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split_behaviors(tmp_path, behavior, invert):
    for pattern in [".", Regex(r"[^\S\n]|\d*"), Regex(r"^\p{Lu}|\P{L}$|(?<=e)")]:
        # The space that each piece gains shows every cut in the ids.
        steps = [pre.Split(pattern, behavior, invert), pre.ByteLevel(add_prefix_space=True, use_regex=False)]
        check_encode(derived(tmp_path, steps=steps, merges=[]), varied_texts()[:1000])


@pytest.mark.parametrize("name", ["L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "N", "Nd", "Nl", "No", "P", "Pc", "S", "Z"])
def test_every_character_against_a_category(tmp_path, name):
    steps = split(Regex(rf"\p{{{name}}}"), "removed", invert=True)
    check_encode(derived(tmp_path, steps=steps, merges=[]), around_every_character("{}"))


def test_every_character_as_space_and_as_digit(tmp_path):
    for steps in (split(Regex(r"\s"), "removed"), [pre.Digits(True), pre.ByteLevel(use_regex=False)]):
        check_encode(derived(tmp_path, steps=steps, merges=[]), around_every_character("{}"))


def test_every_character_beside_added_tokens(tmp_path):
    check_encode(derived(tmp_path, added=ADDED), around_every_character("{0}<mask>{0}ing "))


@pytest.mark.parametrize("form", FORMS)
def test_normal_forms(tmp_path, form):
    path = derived(tmp_path, normalizer=normalizers.Sequence([getattr(normalizers, form)()]), merges=[])
    # Between the last and the first class of marks, any other mark has to move.
    texts = around_every_character("a\u0345{0}\u0334가{0}")
    apart = [normalizers.NFD().normalize_str(text) for text in around_every_character("{}")]
    check_encode(path, [*varied_texts(), *texts, *apart, "\U00011935\U00011930"])
