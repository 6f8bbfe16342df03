"""Training under the real torchrun."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.interop.programs import run


def test_torchrun_gives_the_model_of_wick_launch(tmp_path):
    wick = Path(os.environ["WICK_BIN"]) / "wick"
    data = tmp_path / "verbs.tsv"
    data.write_text("".join(f"{verb}\t{verb}ed\tV;PST\n" for verb in ["walk", "talk", "jump", "look", "play"]))
    training = [wick, "train", "inflection", "--train", data, "--dev", data, "--max-steps", "3", "--out"]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    subprocess.run(
        [*torchrun, "--master-addr=127.0.0.1", "--no-python", *training, tmp_path / "a"], check=True, timeout=120
    )
    run("wick", "launch", "--nproc", "2", "--", *training, tmp_path / "b")
    run(*training, tmp_path / "alone")
    a, b, alone = ((tmp_path / name / "model.safetensors").read_bytes() for name in ["a", "b", "alone"])
    assert a == b != alone
