"""Compares real text encoders with sentence-transformers and Transformers, and asks them with OpenAI's client."""

import csv
import json
import os
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import openai
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

from tests.interop.programs import run

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "Angela Merkel met Jean-Luc Mélenchon at the Volkswagen plant in São Paulo.",
    "Größere Städte wie Köln, İzmir und Москва 😀",
    "東京は日本の首都です。 مرحبا بالعالم",
    "  Two  spaces,\ta tab,\na ﬁne [SEP] and <pad> and e\u0301 ",
    "The soup was cold and the waiter rude.",
]
LONG = "The naïve committee met again in Zürich, and agreed on nothing at all. " * 60
QUERY = "Which politicians visited Brazil?"


def wick(*arguments):
    return json.loads(run("wick", *arguments, "--json"))


def cosine_distance(ours, theirs):
    ours, theirs = np.array(ours, np.float64), np.array(theirs, np.float64)
    assert np.allclose(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1), rtol=1e-4)
    return (1 - (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)).max()


def class_error(model):
    expected = transformers.pipeline("text-classification", str(model), top_k=None, device="cpu")(TEXTS)
    found = wick("predict", model, *TEXTS)["predictions"]
    pairs = [pair for a, b in zip(found, expected, strict=True) for pair in zip(a["top"], b, strict=True)]
    assert [ours["label"] for ours, _ in pairs] == [theirs["label"] for _, theirs in pairs]
    return max(abs(ours["probability"] - theirs["score"]) for ours, theirs in pairs)


@pytest.mark.parametrize(
    "model",
    [
        MINILM,
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "FacebookAI/xlm-roberta-base",
        "FacebookAI/roberta-base",
    ],
)
def test_embeddings(model):
    texts = [*TEXTS, "", LONG]
    distance = cosine_distance(
        wick("embed", model, *texts)["embeddings"], SentenceTransformer(model, device="cpu").encode(texts, batch_size=1)
    )
    print(f"{model}: a cosine distance of {distance:.1e}")
    assert distance < 1e-8


def test_reranking():
    documents = [*TEXTS, LONG]
    expected = CrossEncoder(RERANKER, device="cpu").rank(QUERY, documents, batch_size=1)
    found = wick("rerank", RERANKER, QUERY, *documents)["results"]
    assert [one["index"] for one in found] == [one["corpus_id"] for one in expected]
    error = max(abs(ours["score"] - theirs["score"]) for ours, theirs in zip(found, expected, strict=True))
    print(f"scores differ by {error:.1e}")
    assert error < 1e-4


def test_entities():
    model = "dslim/bert-base-NER"
    expected = transformers.pipeline("token-classification", model, aggregation_strategy="simple", device="cpu")(TEXTS)
    found = [one["entities"] for one in wick("predict", model, *TEXTS)["predictions"]]
    pairs = [pair for a, b in zip(found, expected, strict=True) for pair in zip(a, b, strict=True)]
    assert len(pairs) > 4
    for ours, theirs in pairs:
        assert all(ours[field] == theirs[field] for field in ("entity_group", "start", "end"))
    error = max(abs(ours["score"] - theirs["score"]) for ours, theirs in pairs)
    print(f"{len(pairs)} entities, whose scores differ by {error:.1e}")
    assert error < 1e-4


def test_classes():
    error = class_error(SENTIMENT)
    print(f"probabilities differ by {error:.1e}")
    assert error < 1e-5


@pytest.mark.parametrize("flags", [[], ["--lora", "--weights", "f16"]])
def test_a_trained_classifier_learns_and_opens_in_transformers(tmp_path, flags):
    topics = {
        "food": "soup bread cheese rice pasta salad cake stew pizza noodles",
        "travel": "flight train hotel passport airport luggage ferry ticket taxi voyage",
    }
    for name, part in (("train", slice(7)), ("test", slice(7, None))):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            rows = [
                (form.format(word), topic)
                for topic, words in topics.items()
                for word in words.split()[part]
                for form in ("About the {}, again", 'She said "{}"')
            ]
            csv.writer(file).writerows([("text", "label"), *rows])
    out = tmp_path / "model"
    wick(
        "train",
        "text",
        "--model",
        MINILM,
        "--data",
        tmp_path / "train.csv",
        "--out",
        out,
        "--max-steps",
        "24",
        "--eval-every",
        "12",
        *flags,
    )
    assert wick("eval", out, "--data", tmp_path / "test.csv")["accuracy"] > 0.9
    _, report = transformers.AutoModelForSequenceClassification.from_pretrained(out, output_loading_info=True)
    assert not any(report.values())
    assert class_error(out) < 1e-5


def test_the_server_with_openais_client():
    command = [Path(os.environ["WICK_BIN"]) / "wick", "serve", "--model", f"e={MINILM}", f"r={RERANKER}"]
    with subprocess.Popen([*command, "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
            assert [model.id for model in client.models.list()] == ["e", "r"]
            expected = torch.tensor(wick("embed", MINILM, *TEXTS)["embeddings"])
            ids = transformers.AutoTokenizer.from_pretrained(MINILM)(TEXTS).input_ids
            for fields in ({"input": TEXTS}, {"input": ids}, {"input": TEXTS, "encoding_format": "float"}):
                reply = client.embeddings.create(model="e", **fields)
                assert torch.equal(torch.tensor([item.embedding for item in reply.data]), expected)
                assert reply.usage.prompt_tokens == sum(map(len, ids))
            short = client.embeddings.create(model="e", input=TEXTS[0], dimensions=64).data[0].embedding
            torch.testing.assert_close(torch.tensor(short), torch.nn.functional.normalize(expected[0, :64], dim=0))
            with pytest.raises(openai.BadRequestError):
                client.embeddings.create(model="r", input="a")

            body = json.dumps({"model": "r", "query": QUERY, "documents": TEXTS, "top_n": 1}).encode()
            request = urllib.request.Request(f"{url}/v1/rerank", body, {"Content-Type": "application/json"})
            with urllib.request.urlopen(request) as reply:
                assert [one["document"]["text"] for one in json.load(reply)["results"]] == TEXTS[:1]
        finally:
            server.terminate()
