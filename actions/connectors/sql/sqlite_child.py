"""Holds an SQLite connection in a process of its own, for `sqlite_process`. It runs as a bare script.

SQLite cannot be interrupted inside a function, and limits memory only for a whole process.
"""

import marshal
import signal
import sqlite3
import sys
import time
from contextlib import suppress

MAX_MEMORY = 256 * 2**20
BATCH_BYTES = 2**16
GRACE = 0.25  # seconds before the deadline at which a statement is asked to stop
WRONG_TYPE = 3091  # for a column of a STRICT table. Python has no name for this code
STATEMENT_ACTIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_RECURSIVE,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
}

Values = tuple[object, ...]


class Connection:
    def __init__(self) -> None:
        self.reports: set[Values] = set()  # what the authorizer was told of the latest statement

    def open(self, uri: str, seconds: float, lock_wait: float, max_cell_bytes: int) -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds)  # which ends this process
        stop_at = time.monotonic() + max(seconds - GRACE, seconds / 2)
        self.database = sqlite3.connect(uri, lock_wait, isolation_level=None, uri=True, cached_statements=0)
        self.database.text_factory = lambda data: data.decode(errors="backslashreplace")
        self.database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, max_cell_bytes)
        self.database.set_progress_handler(lambda: time.monotonic() > stop_at, 10_000)
        self.cursor = self.database.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY}")

    def execute(self, sql: str, params: Values, is_agents: bool) -> list[str]:
        self.database.set_authorizer(self.authorize if is_agents else None)
        self.cursor.execute(sql, params)
        return [column[0] for column in self.cursor.description or ()]

    def authorize(self, action: int, *details: str | None) -> int:
        self.reports.add((action, *details))
        is_full_text = (action, details[0]) == (sqlite3.SQLITE_PRAGMA, "data_version")  # FTS5 asks for it
        return sqlite3.SQLITE_OK if action in STATEMENT_ACTIONS or is_full_text else sqlite3.SQLITE_DENY

    def fetch(self) -> list[Values]:
        rows, size = [], 0
        while size < BATCH_BYTES and (row := self.cursor.fetchone()):
            rows.append(row)
            size += len(marshal.dumps(row))
        return rows

    def take_reports(self) -> set[Values]:
        reports, self.reports = self.reports, set()
        return reports

    def close(self) -> None:
        self.cursor.close()
        self.database.close()
        self.reports.clear()
        signal.setitimer(signal.ITIMER_REAL, 0)


def name_of(error: Exception) -> str:
    if getattr(error, "sqlite_errorcode", 0) == WRONG_TYPE:
        return "SQLITE_CONSTRAINT_DATATYPE"
    return getattr(error, "sqlite_errorname", "SQLITE_ERROR")


def serve() -> None:
    """Answers each request with the name of an error, or "", and a value. It ends when its parent does."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    connection = Connection()
    while True:
        method, arguments = marshal.load(sys.stdin.buffer)  # noqa: S302
        try:
            reply = "", getattr(connection, method)(*arguments)
        except MemoryError:
            reply = "SQLITE_NOMEM", ""
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            reply = name_of(error), str(error)
        sys.stdout.buffer.write(marshal.dumps(reply))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        serve()
