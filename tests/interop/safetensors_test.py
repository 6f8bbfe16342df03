"""Checks that wick reads the files of Python's safetensors, and that Python's safetensors reads wick's."""

import os
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save, save_file

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def copy_with_wick(folder):
    program = Path(os.environ["WICK_BIN"]) / "safetensors-copy"
    return subprocess.run([program, folder / "theirs", folder / "ours"], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("metadata", [None, {"format": "pt", 'a "key"\n': "größe 😀"}])
def test_values_and_metadata_cross_in_both_directions(tmp_path, metadata):
    torch.manual_seed(0)
    tensors = {
        f"{dtype} {shape} 語": (torch.randn(shape) * 3).to(getattr(torch, dtype))
        for dtype in DTYPES
        for shape in [(), (3,), (0, 2), (37, 41), (1, 2, 1, 2, 1, 2, 1, 2)]
    }
    tensors["special"] = torch.tensor([float("inf"), float("nan"), -0.0])
    tensors["large"] = torch.tensor([2**63 - 1, -(2**63)])
    save_file(tensors, tmp_path / "theirs", metadata)

    result = copy_with_wick(tmp_path)

    assert result.returncode == 0, result.stderr
    expected = dict(tensors)
    expected |= {f"{name}.double": values.double() for name, values in tensors.items()}
    expected |= {f"{name}.t": values.t() for name, values in tensors.items() if values.dim() == 2}
    torch.testing.assert_close(load_file(tmp_path / "ours"), expected, rtol=0, atol=0, equal_nan=True)
    with safe_open(tmp_path / "ours", "pt") as file:
        assert file.metadata() == metadata


def test_saving_keeps_the_subnormals_that_arithmetic_flushes(tmp_path):
    tiny = torch.tensor([[1e-45, -1e-40], [1e-41, 1e-39]])
    save_file({"w": tiny}, tmp_path / "theirs")
    assert copy_with_wick(tmp_path).returncode == 0
    copies = load_file(tmp_path / "ours")
    assert torch.equal(copies["w"], tiny)
    assert torch.equal(copies["w.t"], tiny.t())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:-1], 'tensor "w": truncated'),
        (lambda whole: whole[:20], "truncated inside the header"),
        (lambda whole: whole + b"\0", "belong to no tensor"),
        (lambda whole: whole.replace(b"[2,2]", b"[2,3]"), 'tensor "w": float32 [2, 3] takes 24 bytes'),
    ],
)
def test_both_refuse_a_damaged_file(tmp_path, damage, cause):
    (tmp_path / "theirs").write_bytes(damage(save({"w": torch.ones(2, 2)})))
    with pytest.raises(SafetensorError):
        load_file(tmp_path / "theirs")
    result = copy_with_wick(tmp_path)
    assert result.returncode == 1
    assert cause in result.stderr


def test_a_dtype_that_wick_lacks_is_refused_by_name(tmp_path):
    save_file({"w": torch.ones(2, dtype=torch.int16)}, tmp_path / "theirs")
    assert 'tensor "w": dtype "I16"' in copy_with_wick(tmp_path).stderr


def test_a_pickle_is_named_as_such(tmp_path):
    torch.save({"w": torch.ones(2)}, tmp_path / "theirs")
    assert "looks like a PyTorch pickle" in copy_with_wick(tmp_path).stderr
