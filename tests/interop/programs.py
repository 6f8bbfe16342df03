"""Runs the programs that the build leaves in WICK_BIN."""

import os
import subprocess
from pathlib import Path


def run(program, *arguments):
    result = subprocess.run(
        [Path(os.environ["WICK_BIN"]) / program, *arguments], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
