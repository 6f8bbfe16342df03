"""Asks `wick serve` with Triton's and OpenAI's own clients, and compares with what wick computes without a server."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest
import torch
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from safetensors.torch import load_file, save_file
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.interop.programs import run

LANGUAGE = "distilbert/distilgpt2"
IMAGES = "timm/resnet18.a1_in1k"
KEY = "a-key"
PROMPT = "The café's menu listed"

pytestmark = [pytest.mark.filterwarnings("ignore:deprecated")]  # as OpenAI's package calls completions


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    words = folder / "words.tsv"
    words.write_text("".join(f"{word}\t{word}s\tN;PL\n" for word in ["cat", "café", "tree", "act", "face", "rat"]))
    run("wick", "train", "inflection", "--train", words, "--dev", words, "--out", folder / "words", "--max-steps", "60")
    (folder / "pairs.jsonl").write_text(json.dumps({"prompt": PROMPT, "completion": " only soup."}))
    data = ["--data", folder / "pairs.jsonl", "--out", folder / "adapters/soup", "--max-steps", "20", "--lr", "0.005"]
    run("wick", "train", "lora", "--model", LANGUAGE, *data)
    return folder


@pytest.fixture(scope="module")
def address(folder):
    models = [f"text={LANGUAGE}", f"images={IMAGES}", f"words={folder / 'words'}"]
    flags = ["--adapters", folder / "adapters", "--port", "0", "--api-key", KEY, "--json"]
    command = [Path(os.environ["WICK_BIN"]) / "wick", "serve", "--model", *models, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"].removeprefix("http://")
        server.terminate()
    assert server.returncode == 0


@pytest.fixture
def client(address):
    with triton.InferenceServerClient(address) as client:
        yield client


@pytest.fixture
def api(address):
    return openai.OpenAI(base_url=f"http://{address}/v1", api_key=KEY, max_retries=0)


def key():
    """A new dict each time, since the client adds its own headers to it."""
    return {"Authorization": f"Bearer {KEY}"}


def inputs(binary=True, **arrays):
    def one(name, array):
        return triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, binary)

    return [one(name, array) for name, array in arrays.items()]


def strings(*texts):
    return np.array([text.encode() for text in texts], dtype=object)


def generated(*flags):
    return json.loads(run("wick", "generate", LANGUAGE, "--prompt", PROMPT, "--max-tokens", "20", "--json", *flags))


def test_triton_sees_the_models(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("images", headers=key())
    assert not client.is_model_ready("absent", headers=key())
    assert client.get_server_metadata(key())["name"] == "wick"
    assert [model["name"] for model in client.get_model_repository_index(key())] == ["text", "images", "words"]
    assert client.get_model_metadata("images", "1", key())["inputs"][0]["shape"] == [-1, 3, 224, 224]
    assert client.get_model_config("words", headers=key())["input"][0]["data_type"] == "TYPE_STRING"
    with pytest.raises(InferenceServerException, match="API key"):
        client.get_server_metadata()


def test_triton_classifies_images(client, tmp_path):
    images = torch.randn(3, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    save_file({"images": images}, tmp_path / "inputs")
    run("resnet-trace", IMAGES, tmp_path / "inputs", tmp_path / "results")
    expected = load_file(tmp_path / "results")["logits"].numpy()
    as_json = {"outputs": [triton.InferRequestedOutput("logits", binary_data=False)]}
    for binary, options in [(True, {}), (False, as_json), (True, {"request_compression_algorithm": "gzip"})]:
        result = client.infer("images", inputs(binary, input=images.numpy()), headers=key(), **options)
        np.testing.assert_allclose(result.as_numpy("logits"), expected, rtol=0, atol=1e-4)
    with pytest.raises(InferenceServerException, match="unexpected shape"):
        client.infer("images", inputs(input=images[:, :1].numpy()), headers=key())


@pytest.mark.parametrize("binary", [True, False])
def test_triton_inflects_words(client, folder, binary):
    expected = json.loads(run("wick", "predict", folder / "words", "café", "N;PL", "tree", "N;PL", "--json"))
    words = inputs(binary, lemma=strings("café", "tree"), tags=strings("N;PL", "N;PL"))
    result = client.infer("words", words, headers=key(), request_id="one")
    assert [form.decode() for form in result.as_numpy("form")] == [one["form"] for one in expected["predictions"]]
    assert result.get_response()["id"] == "one"
    with pytest.raises(InferenceServerException, match="lemma") as error:
        client.infer("words", inputs(binary, lemma=strings(""), tags=strings("N;PL")), headers=key())
    assert error.value.status() == "400"


def test_triton_continues_text(client, folder):
    given = {"text_input": strings(PROMPT), "max_tokens": np.array([20], dtype=np.int32)}
    for more, flags in [({}, []), ({"adapter": strings("soup")}, ["--adapter", folder / "adapters/soup"])]:
        result = client.infer("text", inputs(**given, **more), headers=key())
        assert result.as_numpy("text_output")[0].decode() == generated(*flags)["text"]


def test_openai_completes(api, folder):
    assert [model.id for model in api.models.list()] == ["text", "soup"]
    cases = [
        ("text", {"temperature": 0}, []),
        ("text", {"temperature": 0, "stop": ["\n", " the"]}, ["--stop", "\n", "--stop", " the"]),
        ("text", {"seed": 5, "top_p": 0.9}, ["--seed", "5", "--top-p", "0.9"]),
        ("soup", {"temperature": 0}, ["--adapter", folder / "adapters/soup"]),
    ]
    expected = [generated(*flags) for _, _, flags in cases]
    assert expected[3]["text"] == " only soup."

    def check(case, wanted):
        model, options, _ = case
        whole = api.completions.create(model=model, prompt=PROMPT, max_tokens=20, **options)
        assert (whole.choices[0].text, whole.choices[0].finish_reason) == (wanted["text"], wanted["finish_reason"])
        assert whole.usage.completion_tokens == len(wanted["tokens"])
        chunks = api.completions.create(model=model, prompt=PROMPT, max_tokens=20, stream=True, **options)
        assert "".join(chunk.choices[0].text for chunk in chunks) == wanted["text"]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, cases * 2, expected * 2))


def test_openai_gets_its_own_errors(api):
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        api.completions.create(model="absent", prompt="")
    with pytest.raises(openai.BadRequestError, match="context holds 1024"):
        api.completions.create(model="text", prompt="a", max_tokens=2000, stream=True)
    with pytest.raises(openai.AuthenticationError):
        api.with_options(api_key="wrong").models.list()
    # OpenAI's API has nothing but text to continue, so the other kinds say where to ask them.
    for model in ["images", "words"]:
        with pytest.raises(openai.BadRequestError, match=f"/v2/models/{model}/infer"):
            api.completions.create(model=model, prompt="")


def test_prometheus_reads_the_metrics(api, address):
    def successes():
        text = api.get(f"http://{address}/metrics", cast_to=str)
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return next(one.value for one in samples if "request_success" in one.name and one.labels["model"] == "text")

    before = successes()
    api.completions.create(model="text", prompt="a", max_tokens=1)
    assert successes() == before + 1
