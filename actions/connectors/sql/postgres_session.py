"""One connection to PostgreSQL, with pinned settings and a deadline, and what its errors may say."""

import math
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import TextLoader

from actions.connectors.protocol import Target

from .database import LOCK_WAIT, Rejected, Unavailable
from .names import POSTGRES

URL_KEYS = {"host", "port", "user", "dbname", "target_session_attrs", "channel_binding"}
URL_KEYS |= {"sslmode", "sslrootcert", "sslcert", "sslkey"}
# libpq would otherwise take these from the worker's environment and its ~/.pgpass.
DEFAULTS = {"port": "5432", "hostaddr": "", "options": "", "passfile": f"{os.devnull}/none"}
SETTINGS = {
    # How a statement is read.
    "search_path": "public, pg_temp",
    "standard_conforming_strings": "on",
    "transform_null_equals": "off",
    "array_nulls": "on",
    # How values are read and written.
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "client_min_messages": "error",
    "max_parallel_workers_per_gather": "0",  # another process's locks and counters would not be seen
    "synchronize_seqscans": "off",  # so that a LIMIT with no ORDER BY picks the same rows again
    "jit": "off",  # compiling cannot be interrupted
}
PIN = """
SELECT pg_catalog.set_config(name, value, true)
FROM ROWS FROM (pg_catalog.unnest($1::text[]), pg_catalog.unnest($2::text[])) settings (name, value)
"""
# A shorter limit that the role already has stays. 0 is none.
TIGHTEN = """
SELECT pg_catalog.set_config(name, least(milliseconds, nullif(own, 0))::int4::text, true)
FROM (VALUES ('statement_timeout', $1::int4), ('lock_timeout', $2::int4)) limits (name, milliseconds),
    extract(epoch FROM pg_catalog.current_setting(name)::interval * 1000) own
"""
STATEMENT_SHARE = 0.8  # of the time that is left, so that there is some to ask what a slow statement touched
MAX_REPLY_BYTES = 64 * 2**20
# The classes of SQLSTATE that may pass: connection, rollback, and the server's shutdown or lack of slots.
PASSING = ("08", "40", "55P03", "57P", "53300", "25P03")


def _exact_adapters() -> AdaptersMap:
    """Python's own types would lose digits, infinite dates and months, so most values stay text."""
    adapters = AdaptersMap(psycopg.adapters)
    for each in adapters.types:
        if each.name not in ("bool", "int2", "int4", "int8", "oid", "float4", "float8"):
            adapters.register_loader(each.oid, TextLoader)
    return adapters


ADAPTERS = _exact_adapters()


def url_parts(url: str) -> dict[str, Any]:
    """The ValueError never quotes the URL, which may hold a password."""
    try:
        parts = conninfo_to_dict(url) if url.startswith(POSTGRES) else {}
    except (psycopg.Error, UnicodeError):
        parts = {}
    if parts.keys() & {"password", "sslpassword", "passfile"}:
        raise ValueError("it must hold no password: name a variable in `credential` instead")
    if not parts.keys() >= {"host", "user", "dbname"} or not re.fullmatch(
        r"[\d,]*", str(parts.get("port", ""))
    ):
        raise ValueError("it must have the form postgresql://role@host:port/database")
    if others := parts.keys() - URL_KEYS:
        raise ValueError(f"it cannot set {', '.join(sorted(others))}")
    return parts


def _milliseconds(seconds: float) -> str:
    return str(max(int(seconds * 1000), 1))


class Session:
    """It is inside one REPEATABLE READ transaction from the start."""

    def __init__(self, target: Target, deadline: float, *, writes: bool, snapshot: str = "") -> None:
        self.target, self.deadline = target, deadline
        self._broken: Exception | None = None
        self._closed = threading.Event()
        try:
            self.connection = psycopg.connect(
                make_conninfo("", **DEFAULTS | url_parts(target.url)),
                password=target.credential,
                connect_timeout=max(math.floor(self.time_left), 1),
                client_encoding="UTF8",
                application_name="sayso",
                autocommit=True,
                prepare_threshold=None,
                context=ADAPTERS,
                cursor_factory=psycopg.RawCursor,
            )
        except (psycopg.Error, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"Sayso could not connect to {target.name}: {cause}") from None
        self._socket = socket.socket(fileno=os.dup(self.connection.fileno()))
        self._reply_start = 0
        threading.Thread(target=self._watch, name="postgres deadline", daemon=True).start()
        try:
            self._begin(writes, snapshot)
        except BaseException:
            self.close()
            raise

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def close(self) -> None:
        self.connection.close()
        self._closed.set()

    def run(self, text: str, params: Sequence[Any] | None = None) -> list[Any]:
        if self._broken:
            raise self._broken
        with self.translating_errors():
            cursor = self.connection.execute(text.encode(), params)
            return cursor.fetchall() if cursor.description is not None else []

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For Sayso's own queries. They call no user's function, and their locks are given back."""
        self.run("SAVEPOINT aside; SET LOCAL search_path = pg_catalog, pg_temp")
        yield
        self.run("ROLLBACK TO aside; RELEASE aside")

    def look_up(self, text: str, *params: Any) -> list[Any]:
        with self.aside():
            return self.run(text, params)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        self._reply_start = self._bytes_received()
        try:
            yield
        except psycopg.Error as error:
            raise self._broken or self._translated(error) from None

    def _begin(self, writes: bool, snapshot: str) -> None:
        # READ WRITE would override a role that is set to be read-only.
        self.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ{'' if writes else ', READ ONLY'}")
        if snapshot:
            self.run(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
        timeout = self.target.timeout
        # The idle limit frees the locks of a worker that hangs.
        settings = SETTINGS | {"idle_in_transaction_session_timeout": _milliseconds(timeout)}
        self.run(PIN, [list(settings), list(settings.values())])
        statement_limit, lock_limit = self.time_left * STATEMENT_SHARE, min(LOCK_WAIT, timeout / 2)
        self.run(TIGHTEN, [_milliseconds(statement_limit), _milliseconds(lock_limit)])

    def _watch(self) -> None:
        """The server's own limits do not help if it hangs, and libpq takes in an error of any length."""
        with self._socket:
            while not self._closed.wait(0.01):
                if self.time_left <= 0:
                    self._broken = Unavailable(
                        f"{self.target.name} did not finish within {self.target.timeout:g} s."
                    )
                elif self._bytes_received() - self._reply_start > MAX_REPLY_BYTES:
                    self._broken = Rejected(f"PostgreSQL's reply is over {MAX_REPLY_BYTES // 2**20} MiB.")
                if self._broken:
                    with suppress(OSError):
                        self._socket.shutdown(socket.SHUT_RDWR)
                    return

    def _bytes_received(self) -> int:
        """0 unless it is TCP on Linux, whose `struct tcp_info` has the number at this place."""
        if sys.platform == "linux":
            with suppress(OSError):
                info = self._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
                return int.from_bytes(info[128:], sys.byteorder)
        return 0

    def _translated(self, error: psycopg.Error) -> Rejected | Unavailable:
        """Only the kind of an error is free of data. Its text may quote any value."""
        state, diagnosis = error.sqlstate or "", error.diag
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower().rstrip("_")
        if not state and isinstance(error, psycopg.OperationalError):
            return Unavailable(f"The connection to {self.target.name} was lost.")
        if state.startswith(PASSING) and state != "08P01":  # which is also a wrong number of parameters
            return Unavailable(f"{self.target.name} could not run it just now: {kind}.")
        if isinstance(error, psycopg.errors.QueryCanceled):
            return Rejected("The statement was cancelled at its time limit. Make it do less.")
        # PL/pgSQL's RAISE can put anything in these fields.
        if diagnosis.source_function != "exec_stmt_raise" and state.startswith("23"):
            kind += f' of "{diagnosis.constraint_name or diagnosis.column_name or "a constraint"}"'
        texts = [diagnosis.message_primary or str(error), diagnosis.message_detail, diagnosis.message_hint]
        return Rejected(f"PostgreSQL refused it: {kind}.", " ".join(text[:1000] for text in texts if text))
