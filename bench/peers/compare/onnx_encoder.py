"""ONNX Runtime's side of the embedding rows, from the texts on."""

from typing import Any

import numpy as np

from bench.peers.compare.onnx_session import open_session
from bench.peers.compare.work import Arrays, Options, Work, seconds


def embedding(options: Options, inputs: Arrays) -> Work:
    from tokenizers import Tokenizer  # only here, or it would count in the other rows' memory

    model = open_session(options)
    tokenizer: Any = Tokenizer.from_file(f"{options['model']}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    texts = inputs["lines"].tobytes().decode().splitlines()
    results: Arrays = {}

    def run() -> None:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(ids) for ids in tokens])
        sums = np.empty((len(texts), 384), np.float32)
        for first in range(0, len(order), options["batch"]):
            rows = order[first : first + options["batch"]]
            ids = np.zeros((len(rows), len(tokens[rows[-1]])), np.int64)
            for i, row in enumerate(rows):
                ids[i, : len(tokens[row])] = tokens[row]
            mask = (ids != 0).astype(np.int64)
            states = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
            sums[rows] = np.einsum("bt,btw->bw", mask.astype(np.float32), states[0])
        results["embeddings"] = sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return Work(lambda: seconds(run), lambda: results)


def first_embedding(options: Options, inputs: Arrays) -> Work:
    """The same with the time of loading."""
    results: Arrays = {}

    def run() -> None:
        work = embedding(options, inputs)
        work.run()
        results.update(work.results())

    return Work(lambda: seconds(run), lambda: results)
