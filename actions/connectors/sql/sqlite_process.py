"""An SQLite connection in a child process, so that no statement can take the worker's time or memory."""

import atexit
import marshal
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, LifoQueue
from typing import Any

from . import sqlite_child
from .database import LOCK_WAIT
from .rows import MAX_CELL_BYTES

INHERITED = ("LD_LIBRARY_PATH", "SQLITE_TMPDIR", "TMPDIR", "TZ")

_idle: LifoQueue[subprocess.Popen[bytes]] = LifoQueue(maxsize=2)  # with no database open


class SqliteError(Exception):
    def __init__(self, name: str, text: str) -> None:
        super().__init__(text)
        self.name = name  # such as SQLITE_CONSTRAINT_UNIQUE


class Connection:
    """Any method but `close` may raise SqliteError. After `seconds` the process ends by itself."""

    def __init__(self, file: Path, seconds: float) -> None:
        self._process = _take_process()
        try:
            # Not mode=ro, which could not roll back the journal that a crash has left.
            self._call(
                "open", f"{file.as_uri()}?mode=rw", seconds, min(LOCK_WAIT, seconds / 2), MAX_CELL_BYTES
            )
        except SqliteError:
            _end(self._process)
            raise

    def execute(self, sql: str, params: Sequence[Any] = (), *, is_agents: bool = False) -> list[str]:
        """Gives the names of the columns. An agent's statement is reported, and may only touch rows."""
        return list(self._call("execute", sql, tuple(params), is_agents))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        while batch := self._call("fetch"):
            yield from batch

    def all(self, sql: str, *params: Any) -> list[tuple[Any, ...]]:
        self.execute(sql, params)
        return list(self.rows())

    def take_reports(self) -> set[tuple[Any, ...]]:
        """The arguments with which SQLite has called the authorizer."""
        return set(self._call("take_reports"))

    def close(self) -> None:
        try:
            self._call("close")
            _idle.put_nowait(self._process)
        except (SqliteError, Full):
            _end(self._process)

    def _call(self, method: str, *arguments: Any) -> Any:
        process = self._process
        assert process.stdin and process.stdout  # noqa: S101
        try:
            process.stdin.write(marshal.dumps((method, arguments)))
            process.stdin.flush()
            error, value = marshal.load(process.stdout)  # noqa: S302
        except (OSError, EOFError):
            timed_out = process.wait() == -signal.SIGALRM
            raise SqliteError(
                "SQLITE_INTERRUPT" if timed_out else "SQLITE_IOERR", "its process ended"
            ) from None
        if error:
            raise SqliteError(error, value)
        return value


def _take_process() -> subprocess.Popen[bytes]:
    with suppress(Empty):
        while (process := _idle.get_nowait()).poll() is not None:
            _end(process)
        return process
    return subprocess.Popen(
        [sys.executable, "-I", "-S", sqlite_child.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name in INHERITED},
        start_new_session=True,  # Ctrl-C lets a worker finish its action, so it must not reach the child
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


@atexit.register
def _end_idle_processes() -> None:
    with suppress(Empty):
        while True:
            _end(_idle.get_nowait())
