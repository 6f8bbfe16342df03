"""The rows that transcribe 30 seconds of real speech with Whisper base, in three precisions."""

import difflib
import functools
import re
import wave
from pathlib import Path

import numpy as np

from bench.peers.compare import speech_files as files
from bench.peers.compare.row import Limit, Row, Side, Store
from bench.peers.compare.work import Arrays, Options

SPEECH = Path("/usr/share/pocketsphinx/test/data")  # Debian's pocketsphinx-testdata
SAMPLES = 30 * 16000
# The encoder, and the keys and values that the decoder makes of its result. Each token adds a thousandth of that.
FLOPS = 2 * 1500 * 512 * (6 * (12 * 512 + 2 * 1500) + 6 * 2 * 512 + 3 * 512 + 2 * 3 * 80)


def speech() -> Arrays:
    """Five sentences of a novel, with pauses between them that fill up the time."""
    parts = []
    for path in sorted(SPEECH.glob("librivox/*.wav")):
        with wave.open(str(path)) as file:
            parts.append(np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768))
    pause = (SAMPLES - sum(map(len, parts))) // len(parts)
    samples = np.concatenate([np.pad(part, (0, pause)) for part in parts])
    return {"samples": np.pad(samples, (0, SAMPLES - len(samples)))}


def differing_words(ours: Arrays, theirs: Arrays, _inputs: Arrays) -> float:
    """The share of words that differ. The sides round differently, and a close call then goes the other way."""
    first, second = (
        re.findall(r"\w+", side["text"].astype(np.uint8).tobytes().decode().lower()) for side in (ours, theirs)
    )
    return 1 - difflib.SequenceMatcher(None, first, second, autojunk=False).ratio() if first else float("nan")


def prepare(dtype: str, kind: str, store: Store) -> Options:
    models = {"model": files.whisper(), "ctranslate2": files.ctranslate2(store), "ggml": files.ggml(store, kind)}
    return {**models, "dtype": dtype, "inputs": store.save(speech())}


def whisper_row(short: str, dtype: str, kind: str, compute_type: str) -> Row:
    peers = [
        Side("faster_whisper", f"faster-whisper, {compute_type}", {"compute_type": compute_type}),
        Side("whisper_cpp", f"whisper.cpp, {kind}"),
    ]
    return Row(
        f"model/whisper/{short}",
        f"Whisper base, 30 seconds, {short}",
        "speech",
        functools.partial(prepare, dtype, kind),
        peers,
        1.1,
        flops=FLOPS,
        limits=[Limit("resident", 1), Limit("first", 1)],
        tolerance=0.1,
        difference=differing_words,
    )


def speech_rows() -> list[Row]:
    return [
        whisper_row("fp32", "float32", "F16", "float32"),  # whisper.cpp aborts on a file of float32
        whisper_row("f16", "float16", "F16", "float32"),  # CTranslate2 has no 16-bit floats on a CPU
        whisper_row("int8", "int8", "Q8_0", "int8"),
    ]
