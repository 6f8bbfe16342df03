"""A worker process. It is stopped between requests, so that its spinning threads cannot take the other side's CPU."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PEERS = ("pytorch", "onnx", "openvino", "llama", "faster_whisper", "whisper_cpp")
COMMANDS = {name: [sys.executable, "-m", f"bench.peers.compare.{name}_worker"] for name in PEERS}

# Inherited settings could hold a library to fewer threads or to an older CPU's kernels.
HANDICAPS = ("OPENBLAS_", "MKL_", "OMP_", "GOMP_", "KMP_", "ONEDNN_", "DNNL_", "ATEN_CPU_", "MALLOC_", "CT2_")

# By default malloc gives large blocks back to the system, and PyTorch then faults their pages in again in every step.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, command: list[str], threads: int, keep_memory: bool = False) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(HANDICAPS)}
        environment |= {"OMP_NUM_THREADS": str(threads), "HF_HUB_OFFLINE": "1", **(KEEP_MEMORY if keep_memory else {})}
        self.name = Path(command[-1]).name
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        # In a group of its own, its children stop with it, and the system ends it if this process dies.
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment,
            text=True,
            preexec_fn=os.setpgrp,
        )

    def ask(self, command: str, **arguments: object) -> dict[str, Any]:
        assert self.process.stdin is not None and self.process.stdout is not None
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps({"command": command, **arguments}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.log.seek(0)
            raise WorkerError(f"{self.name} ended with status {status}:\n{self.log.read()[-2000:]}")
        self.signal(signal.SIGSTOP)
        answer: dict[str, Any] = json.loads(line)
        return answer

    def peak_resident(self) -> int:
        """In bytes. getrusage() will not do, as it starts from the parent's peak."""
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())
        assert found is not None
        return int(found[1]) * 1024

    def signal(self, number: int) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, number)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), self.process, self.log:
            pass
