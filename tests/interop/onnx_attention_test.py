"""Holds ONNX's Attention and RotaryEmbedding against its own evaluator, which has all of their options."""

from itertools import product

import numpy as np

from tests.interop.onnx_cases import check, one_node, reference

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def packed(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def test_attention(tmp_path):
    cases = []
    bounds = [{}, {"is_causal": 1}, {"is_causal": 1, "left_window_size": 1}]
    bounds += [{"left_window_size": 0}, {"left_window_size": 2, "right_window_size": 1}]
    for keys, cache, bound, masked in product((3, 5), ("none", "past", "lengths"), bounds, range(4)):
        q, k, v = normal(2, 4, 3, 8), normal(2, 2, keys, 8), normal(2, 2, keys, 6)
        total = keys + 2 * (cache == "past")
        hides_a_row = (normal(2, 1, 3, total) > -0.5) & (np.arange(3) != 1)[:, None]
        rest = [[None, normal(3, total), hides_a_row, normal(2, 4, 3, total - 1)][masked]]
        rest += {"none": [], "past": [normal(2, 2, 2, 8), normal(2, 2, 2, 6)], "lengths": [None, None, [2, 1]]}[cache]
        outputs = ["y", "k", "v"] if cache == "past" else ["y", "", ""]
        heads = {"q_num_heads": 4, "kv_num_heads": 2, "scale": 0.2}
        stage = {"softcap": 2.0 * (keys == 3), "qk_matmul_output_mode": len(cases) // 8 % 3 + 1}
        cases += [
            one_node("Attention", *map(packed, (q, k, v)), *rest, outputs=outputs, opset=25, **bound, **heads),
            one_node("Attention", q, k, v, *rest, outputs=[*outputs, "scores"], opset=25, **bound, **stage),
        ]
    cases = [case.by(reference) for case in cases]
    cases += [one_node("Attention", q, k, v[:, :, 1:], opset=23).stops("do not fit each other")]
    cases += [one_node("Attention", *map(packed, (q, k, v)), opset=23).stops("into 0 heads")]
    check(tmp_path, cases, atol=2e-6)


def test_rotary_embedding(tmp_path):
    x, positions = normal(2, 3, 4, 8), RNG.integers(0, 9, (2, 4))
    cases = []
    for interleaved, turned, y in product((0, 1), (0, 4), (x, packed(x))):
        half = (turned or 8) // 2
        given = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 3, "opset": 23}
        cases += [one_node("RotaryEmbedding", y, normal(9, half), normal(9, half), positions, **given)]
        cases += [one_node("RotaryEmbedding", y, normal(2, 4, half), normal(2, 4, half), **given)]
    check(tmp_path, [case.by(reference) for case in cases])
