"""Runs ONNX's own node tests, which are no part of the project.

WICK_ONNX_NODE_TESTS names a folder of cases, an archive of one, or a folder that holds node.tar.xz.
"""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import onnx
from onnx import numpy_helper
from tests.interop.onnx_cases import run_folder

DEFAULT = Path(__file__).resolve().parents[3] / "shared/data/onnx-node-tests"


def folder_of_cases(source, scratch):
    if (source / "node.tar.xz").exists():
        source /= "node.tar.xz"
    if source.is_file():
        shutil.unpack_archive(source, scratch, filter="data")
        source = scratch
    return next(source.rglob("model.onnx")).parent.parent


def with_exact_inverse(case, folder):
    """Copies a case of the inverse DFT. Its answer is NumPy's in float32, with 1.9e-7 where the exact value is 0."""
    data = shutil.copytree(case, folder / case.name) / "test_data_set_0"
    x = numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb")).astype(np.float64)
    y = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
    onnx.save_tensor(numpy_helper.from_array(np.stack([y.real, y.imag], -1).astype(np.float32)), data / "output_0.pb")
    return folder


def test_a_thousand_node_tests_pass_and_the_others_are_refused(tmp_path):
    source = Path(os.environ.get("WICK_ONNX_NODE_TESTS", DEFAULT))
    if source == DEFAULT and not source.exists():
        pytest.skip(f"ONNX's node tests are not in {source}, and WICK_ONNX_NODE_TESTS names no other place")
    cases = folder_of_cases(source, tmp_path / "all")
    verdicts = run_folder(cases)
    for case in cases.glob("test_dft_inverse*"):
        verdicts |= run_folder(with_exact_inverse(case, tmp_path / "exact"))
    faults = {name: result for name, result in verdicts.items() if result[0] not in ("passed", "refused")}
    assert not faults
    counts = Counter(verdict for verdict, _ in verdicts.values())
    assert counts["passed"] >= 1000, counts
