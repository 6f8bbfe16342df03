"""Runs ONNX's own node tests, which are no part of the project.

WICK_ONNX_NODE_TESTS names a folder of cases, an archive of one, or a folder that holds node.tar.xz.
"""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.interop.onnx_cases import run_folder

DEFAULT = Path(__file__).resolve().parents[3] / "shared/data/onnx-node-tests"


def folder_of_cases(source, scratch):
    if (source / "node.tar.xz").exists():
        source /= "node.tar.xz"
    if source.is_file():
        shutil.unpack_archive(source, scratch, filter="data")
        source = scratch
    return next(source.rglob("model.onnx")).parent.parent


def test_a_thousand_node_tests_pass_and_the_others_are_refused(tmp_path):
    source = Path(os.environ.get("WICK_ONNX_NODE_TESTS", DEFAULT))
    if source == DEFAULT and not source.exists():
        pytest.skip(f"ONNX's node tests are not in {source}, and WICK_ONNX_NODE_TESTS names no other place")
    verdicts = run_folder(folder_of_cases(source, tmp_path))
    faults = {name: result for name, result in verdicts.items() if result[0] not in ("passed", "refused")}
    assert not faults
    counts = Counter(verdict for verdict, _ in verdicts.values())
    assert counts["passed"] >= 1000, counts
