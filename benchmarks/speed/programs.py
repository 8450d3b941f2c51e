"""Runs another project's server beside Sayso."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.waiting import eventually


@contextmanager
def listening(command: Sequence[str], port: int, home: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Gives its URL once it accepts connections."""
    log_file = home / f"{port}.log"

    def accepts() -> bool:
        if process.poll() is not None:
            raise RuntimeError(log_file.read_text())
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        log_file.open("w") as log,
        subprocess.Popen(command, env=env, cwd=home, stdout=log, stderr=log, process_group=0) as process,
    ):
        try:
            eventually(accepts, 180)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):  # uvicorn waits for every open stream to end
                process.wait(3)
            with suppress(ProcessLookupError):  # ContextForge has children
                os.killpg(process.pid, signal.SIGKILL)
