"""Checks `wick transcribe` against Transformers on real models and real speech, and the server with OpenAI's client.

The English is Debian's pocketsphinx-testdata, and the other languages are spoken by espeak-ng.
"""

import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import openai
import pytest
import soundfile
import tokenizers
import transformers

from tests.fixtures import make_speech
from tests.interop.programs import run

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"
DATA = Path("/usr/share/pocketsphinx/test/data")
SENTENCES = {
    "de": "Die Größe der Häuser überrascht mich. Schöne Grüße aus München.",
    "es": "El niño pequeño comió una manzana en el jardín de su tía.",
    "ru": "Сегодня хорошая погода, и мы идём гулять в парк.",  # noqa: RUF001
}


@functools.cache
def peer(name):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name).eval()
    return model, transformers.WhisperFeatureExtractor.from_pretrained(name), tokenizers.Tokenizer.from_pretrained(name)


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    english = [*sorted(DATA.glob("librivox/*.wav")), *sorted(DATA.glob("cards/*.wav"))]
    assert len(english) == 10
    joined = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in english])
    soundfile.write(folder / "35.wav", joined, 16000)
    soundfile.write(folder / "69.wav", np.concatenate([joined, np.roll(joined, 154000)]), 16000)
    for code, sentence in SENTENCES.items():
        subprocess.run(["espeak-ng", "-v", code, "-s", "130", "-w", folder / f"{code}-22k.wav", sentence], check=True)
        subprocess.run(["sox", "-R", folder / f"{code}-22k.wav", "-r", "16000", folder / f"{code}.wav"], check=True)
    return {"english": english, "folder": folder, "others": [folder / f"{code}.wav" for code in SENTENCES]}


def transcribe(name, *arguments):
    return json.loads(run("wick", "transcribe", name, *arguments, "--json"))


def check(name, paths, *flags, **options):
    ours = transcribe(name, *paths, *flags)
    for path, text, segments in zip(paths, ours["texts"], ours["segments"], strict=True):
        theirs = make_speech.transcribe(*peer(name), soundfile.read(path, dtype="float32")[0], **options)
        assert text and (text, segments) == (theirs["text"], theirs["segments"]), path
    return ours


@pytest.mark.parametrize("name", [TINY, BASE])
def test_short_recordings(sounds, name):
    assert set(check(name, sounds["english"])["languages"]) == {"en"}


@pytest.mark.parametrize("name", [TINY, BASE])
def test_recordings_of_several_windows(sounds, name):
    check(name, [sounds["folder"] / "35.wav", sounds["folder"] / "69.wav"])


@pytest.mark.parametrize("name", [TINY, BASE])
def test_other_languages(sounds, name):
    assert not any(text.isascii() for text in check(name, sounds["others"])["texts"])


def test_options(sounds):
    check(TINY, sounds["others"][:1], "--translate", translate=True)
    check(TINY, sounds["others"][2:], "--language", "Russian", language="ru")
    check(TINY, sounds["english"][:1], "--timestamps", timestamps=True)
    check(TINY, [sounds["folder"] / "35.wav"], "--prompt", "Sense and Sensibility", prompt="Sense and Sensibility")


def test_other_formats_rates_and_weights_give_the_same_words(sounds, tmp_path):
    original = sounds["english"][1]
    forms = {
        "a.flac": ["-r", "44100", "-c", "2"],
        "b.ogg": ["-r", "48000"],
        "c.wav": ["-r", "96000", "-c", "6", "-b", "24"],
    }
    for name, flags in forms.items():
        subprocess.run(["sox", original, *flags, tmp_path / name], check=True)
    texts = transcribe(TINY, original, *(tmp_path / name for name in forms))["texts"]
    texts += [transcribe(TINY, original, "--weights", weights)["texts"][0] for weights in ("f16", "int8")]
    assert set(texts) == {"He was not an ill-disposed young man."}


@pytest.mark.parametrize("name", [TINY, BASE])
def test_silence_and_noise_give_no_words(tmp_path, name):
    noise = np.random.default_rng(0).standard_normal(80000)
    for i, samples in enumerate([noise[:0], noise * 0, noise * 1e-4, noise * 0.02, np.sin(np.arange(80000) / 50) / 10]):
        soundfile.write(tmp_path / f"{i}.wav", samples, 16000)
    assert transcribe(name, *sorted(tmp_path.iterdir()))["texts"] == [""] * 5


def test_openais_client(sounds):
    command = [Path(os.environ["WICK_BIN"]) / "wick", "serve", "--model", f"ears={TINY}", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            client = openai.OpenAI(base_url=json.loads(server.stdout.readline())["url"] + "/v1", api_key="none")
            german = sounds["others"][0]
            ask = functools.partial(client.audio.transcriptions.create, model="ears", file=german)
            text = transcribe(TINY, german)["texts"][0]
            assert [model.id for model in client.models.list()] == ["ears"]
            assert ask().text == text
            assert ask(response_format="text", temperature=0, file=("ä.wav", german.read_bytes())) == text + "\n"
            for kind in ("srt", "vtt"):
                assert ask(response_format=kind) == run("wick", "transcribe", TINY, german, "--format", kind)
            verbose = ask(response_format="verbose_json", timestamp_granularities=["segment"])
            openai.types.audio.TranscriptionVerbose.model_validate(verbose.to_dict())
            assert (verbose.language, verbose.duration) == ("german", soundfile.info(german).duration)
            translation = client.audio.translations.create(model="whisper-1", file=german)
            assert translation.text == transcribe(TINY, german, "--translate")["texts"][0]
            with pytest.raises(openai.BadRequestError, match="cut short"):
                ask(file=("cut.wav", german.read_bytes()[:9000]))
        finally:
            server.terminate()


def test_the_small_model_can_be_made_again(tmp_path):
    make_speech.record(tmp_path)
    assert (tmp_path / "results.json").read_text() == (make_speech.FOLDER / "results.json").read_text()
