"""The credentials that this process is given: in the variable NAME, or in the file that NAME_FILE points to.

Only the environment can name a file, so nobody can make a worker read one through the admin.
"""

import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from intents.engine.definitions import CREDENTIAL

from . import redaction

IN_FILE = "_FILE"
MAX_FILE_BYTES = 16 * 1024
READ_TIMEOUT = 3  # seconds
WATCH_INTERVAL = 2  # seconds

_lock = threading.Lock()
_reads: dict[str, tuple[Future[str], float]] = {}  # under way, by path, each with its deadline


class Unavailable(ValueError):
    """A credential cannot be had. The message says why, and holds no secret."""


def value_of(name: str) -> str:
    """Reads a file afresh each time, so call it with no lock held. May raise Unavailable."""
    if value := os.environ.get(name, "").strip():
        return value
    return _value_in_file(name)


def _value_in_file(name: str) -> str:
    if not (path := os.environ.get(name + IN_FILE, "").strip()):
        raise Unavailable(f"{name} is not set for the worker. An admin must set it.")
    try:
        reading, deadline = _start_reading(path)
        value = reading.result(deadline - time.monotonic())
    except TimeoutError:
        fault = f"it took over {READ_TIMEOUT} s"
    except OSError as error:
        fault = error.strerror or type(error).__name__
    except UnicodeError:
        fault = "it is not UTF-8 text"
    except Unavailable as error:
        fault = str(error)
    else:
        redaction.add_shared(name, value)
        return value
    raise Unavailable(f"The file that {name}{IN_FILE} names cannot be used: {fault}. An admin must fix it.")


def is_available(name: str) -> bool:
    with suppress(Unavailable):
        return bool(value_of(name))
    return False


def available_names() -> list[str]:
    """It reads every file."""
    variables = [name for name in os.environ if CREDENTIAL.match(name)]
    return sorted(filter(is_available, {*variables, *(name.removesuffix(IN_FILE) for name in variables)}))


def watch_files() -> None:
    """Keeps every file's value known to redaction, also in a process that never sends one.

    It reads them now, and from then on in the background, so that redaction itself does no I/O.
    """
    stems = (name.removesuffix(IN_FILE) for name in os.environ if name.endswith(IN_FILE))
    names = list(filter(CREDENTIAL.match, stems))

    def read_all() -> None:
        for name in names:
            with suppress(Unavailable):
                _value_in_file(name)

    def keep_reading() -> None:
        with suppress(RuntimeError):  # no thread can be started while the process exits
            while True:
                time.sleep(WATCH_INTERVAL)
                read_all()

    if names:
        read_all()
        threading.Thread(target=keep_reading, name="credential files", daemon=True).start()


def _start_reading(path: str) -> tuple[Future[str], float]:
    """On a thread, since a mount that hangs cannot be interrupted. It then costs that one thread."""
    with _lock:
        if path not in _reads:
            _reads[path] = Future(), time.monotonic() + READ_TIMEOUT
            threading.Thread(target=_read_into, args=(_reads[path][0], path), daemon=True).start()
        return _reads[path]


def _read_into(future: Future[str], path: str) -> None:
    try:
        try:
            value = _read(Path(path))
        finally:
            with _lock:
                del _reads[path]
    except (OSError, ValueError) as error:
        future.set_exception(error)
    else:
        future.set_result(value)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Unavailable(f"it is longer than {MAX_FILE_BYTES // 1024} KiB")
    if not (value := content.decode("utf-8-sig").replace("\r\n", "\n").strip()):
        raise Unavailable("it is empty")
    if "\0" in value:
        raise Unavailable("it is not UTF-8 text")
    return value
