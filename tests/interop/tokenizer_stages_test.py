"""Checks whole tokenizers against AutoTokenizer, and each kind of step against Hugging Face's tokenizers."""

import functools
import json
import random
import shutil
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from tokenizers import Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer

from tests.interop.tokenizer_test import (
    BEHAVIORS,
    GPT2,
    SMOL,
    around_every_character,
    assert_same,
    check_decode,
    check_encode,
    run,
)
from tests.interop.tokenizer_test import varied_texts as random_texts

FIXTURES = Path(__file__).parents[1] / "fixtures/tokenizers"
XLM = "FacebookAI/xlm-roberta-base"
PUBLISHED = [
    GPT2,
    SMOL,
    XLM,
    "FacebookAI/roberta-base",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "dslim/bert-base-NER",
    "google-bert/bert-base-multilingual-cased",
    "intfloat/e5-small-v2",
    "openai/whisper-tiny",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
SMALL = sorted(path.name for path in FIXTURES.iterdir())
MARKERS = [
    "<s>",
    "</s>",
    "<unk>",
    "<mask>",
    "[SEP]",
    "[MASK]",
    "[sep]",
    "<bos>",
    "<tool_call>",
    "＜s＞",
    "▁",
    "##",
    "\n\n1",
]


def folder_of(name):
    if name in SMALL:
        return FIXTURES / name
    files = ["config.json", "tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt"]
    return Path(snapshot_download(name, allow_patterns=files))


@functools.cache
def varied_texts():
    generator = random.Random(3)
    marked = [generator.choice(MARKERS).join(text.split("e")) for text in random_texts()[:2000]]
    rows = [f"{start}{sign * count}" for sign in ".-=!a0ㅋ" for count in range(1, 40) for start in ("", "word")]
    long_words = ["x" * 100, "é" * 101, "the" * 2000, " ".join(random_texts()[:300])]
    return [*random_texts()[2000:4000], *marked, *rows, *long_words]


def tidy_texts():
    """Hugging Face's offsets slip where it drops a character or reorders marks, so these have no cause for either."""
    words = [
        "the",
        "Cat",
        "isn't",
        "walking",
        "naïve",
        "e\u0301",
        "ﬁne",
        "3.14",
        "你好",
        "한국어",
        "Привет",
        "👍🏽",
        "İ",
        "...",
    ]
    generator = random.Random(4)
    parts = [*words, *MARKERS, *" " * 12, "  ", "\n", "\u3000"]
    return ["".join(generator.choices(parts, k=generator.randint(1, 14))) for _ in range(600)]


def numbers(command, folder, texts, option):
    lines = run(command, folder, b"".join(text.encode() + b"\xff" for text in texts), option).splitlines()
    return [list(map(int, line.split())) for line in lines]


def check_ids(folder, theirs, texts):
    assert_same(texts, numbers("encode", folder, texts, "add"), theirs(texts)["input_ids"])


def check_texts(folder, theirs):
    generator = random.Random(5)
    pools = [range(len(theirs)), range(min(300, len(theirs))), range(len(theirs) - 20, len(theirs))]
    lists = [[generator.choice(generator.choice(pools)) for _ in range(count % 16 + 1)] for count in range(1000)]
    lists += [ids for ids in theirs(varied_texts()[1500:2500])["input_ids"] if ids]
    given = "".join(" ".join(map(str, ids)) + "\n" for ids in lists).encode()
    for skip in (False, True):
        texts = run("decode", folder, given, "skip" if skip else "keep").split(b"\xff")[:-1]
        # Whisper's own decode() also drops prompts and timestamps, which is the task's work and not the tokenizer's.
        decode = theirs.backend_tokenizer.decode if "Whisper" in type(theirs).__name__ else theirs.decode
        expected = [decode(ids, skip_special_tokens=skip) for ids in lists]
        assert_same(lists, [text.decode() for text in texts], expected)


def check_encodings(folder, theirs, groups, max_length):
    batch = theirs(*map(list, zip(*groups, strict=True)), truncation=max_length is not None, max_length=max_length)
    expected = []
    for texts, encoding in zip(groups, batch.encodings, strict=True):
        row = []
        fields = (encoding.ids, encoding.type_ids, encoding.offsets, encoding.word_ids, encoding.sequence_ids)
        for token, type_id, offsets, word, sequence in zip(*fields, strict=True):
            row += [token, type_id, *(len(texts[sequence or 0][:end].encode()) for end in offsets)]
            row += [-1, -1] if word is None else [word, sequence]
        expected.append(row)
    command = "pair" if len(groups[0]) == 2 else "tokenize"
    texts = [text for group in groups for text in group]
    assert_same(groups, numbers(command, folder, texts, str(max_length or "all")), expected)


def check_plain(folder, theirs):
    controls = {index for index, token in theirs.added_tokens_decoder.items() if token.special or "<" in token.content}
    if theirs.unk_token in ("[UNK]", "<unk>"):  # which also stands for what the vocabulary lacks
        controls.discard(theirs.unk_token_id)
    texts = varied_texts()[1800:2600]
    usual = theirs(texts, add_special_tokens=False)["input_ids"]
    for text, ids, expected in zip(texts, numbers("encode", folder, texts, "plain"), usual, strict=True):
        assert not controls.intersection(ids), ascii(text)
        if not controls.intersection(expected) and "<unk>" not in text:
            assert ids == expected, ascii(text)


@pytest.mark.parametrize("name", PUBLISHED + SMALL)
def test_auto_tokenizer(name):
    folder = folder_of(name)
    theirs = AutoTokenizer.from_pretrained(folder)
    check_ids(folder, theirs, varied_texts())
    check_texts(folder, theirs)
    check_plain(folder, theirs)
    texts = tidy_texts()
    pairs = list(zip(texts[::2], texts[1::2], strict=True))
    for groups in ([(text,) for text in texts], pairs):
        for max_length in (None, 12, 17):
            check_encodings(folder, theirs, groups, max_length)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("llama", {"tokenizer_class": "LlamaTokenizerFast", "legacy": True}),
        ("llama", {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "add_eos_token": True}),
        ("llama", {}),
        ("gemma", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("qwen", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
        ("roberta", {"add_prefix_space": True}),
        ("roberta", {"tokenizer_class": "GPTNeoXTokenizer"}),
        ("xlm-roberta", {"add_prefix_space": False}),
        ("bert", {"do_lower_case": False, "strip_accents": True}),
        ("bert", {"strip_accents": False, "tokenize_chinese_chars": False, "cls_token": "[MASK]"}),
    ],
)
def test_classes(tmp_path, name, config):
    shutil.copytree(FIXTURES / name, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    check_ids(tmp_path, theirs, varied_texts()[1500:2500])
    check_texts(tmp_path, theirs)
    check_encodings(tmp_path, theirs, [(text,) for text in tidy_texts()], None)


def of_bytes(folder, normalizer=None, steps=(), decoder=None):
    """A tokenizer whose ids show each byte that the normalizer gives, and each cut that the steps make."""
    tokenizer = Tokenizer(models.BPE({byte: i for i, byte in enumerate(sorted(pre.ByteLevel.alphabet()))}, []))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence([*steps, pre.ByteLevel(add_prefix_space=bool(steps), use_regex=False)])
    tokenizer.decoder = decoder
    tokenizer.add_tokens(["<0x41>", "<0xC3>", "<0xA9>", "▁", "▁a▁", "##b", "do not", "'s", "' "])
    tokenizer.save(str(folder / "bytes.json"))
    return folder / "bytes.json"


@pytest.mark.parametrize(
    "normalizer",
    [
        normalizers.BertNormalizer(),
        normalizers.BertNormalizer(lowercase=False),
        normalizers.Lowercase(),
        normalizers.Nmt(),
        normalizers.StripAccents(),
        normalizers.Strip(left=False),
        normalizers.Replace(Regex(r"\d+"), "<>"),
    ],
    ids=str,
)
def test_every_character_in_a_normalizer(tmp_path, normalizer):
    check_encode(of_bytes(tmp_path, normalizer), [*around_every_character("{}"), *random_texts()[:1000]])


def test_every_character_in_a_charsmap(tmp_path):
    normalizer = Tokenizer.from_file(str(folder_of(XLM) / "tokenizer.json")).normalizer
    check_encode(of_bytes(tmp_path, normalizer), around_every_character("{0}e{0}\u0301ª{0}"))


@pytest.mark.parametrize("step", [pre.BertPreTokenizer(), pre.Whitespace(), pre.WhitespaceSplit()], ids=str)
def test_every_character_in_a_pre_tokenizer(tmp_path, step):
    check_encode(of_bytes(tmp_path, steps=[step]), around_every_character("a{}"))


def test_other_pre_tokenizers(tmp_path):
    spaces = [pre.Metaspace("_", scheme, split) for scheme in ("always", "first", "never") for split in (False, True)]
    for step in [*map(pre.Punctuation, BEHAVIORS), pre.CharDelimiterSplit("e"), *spaces]:
        check_encode(of_bytes(tmp_path, normalizers.Strip(), [step]), random_texts()[:1000])


def test_other_decoders(tmp_path):
    fused = [decoders.ByteFallback(), decoders.Fuse(), decoders.Replace("▁▁", "x"), decoders.Strip("▁", 2, 0)]
    single = [decoders.WordPiece(), decoders.WordPiece(cleanup=False), decoders.Metaspace(prepend_scheme="never")]
    for decoder in [None, decoders.Sequence(fused), decoders.Replace(Regex("[a-z]"), "_"), *single]:
        check_decode(of_bytes(tmp_path, decoder=decoder))
