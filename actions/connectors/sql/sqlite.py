"""An SQLite file. It knows all that a statement can reach once it has compiled that."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.conf import settings

from actions.connectors.protocol import Health, Target

from .database import Database, Rejected, Statement, TableDescription, Unavailable
from .names import SQLITE, WRITES, Access, TableName, Verb, Write, lower_ascii, quote
from .rows import MAX_CELL_BYTES, Rows
from .sqlite_changes import ChangeLog
from .sqlite_child import MAX_MEMORY
from .sqlite_process import Connection, SqliteError
from .sqlite_reach import Compiler, Reach
from .sqlite_schema import MAIN, Schema
from .tally import Cause, TableTally, Tally
from .tokens import uses_replace

OLDEST_VERSION = (3, 37)
OWN_DATABASE = "it is Sayso's own database, which no agent may reach"
UNAVAILABLE = ("BUSY", "LOCKED", "CANTOPEN", "IOERR", "FULL", "PROTOCOL")
# SQLite's texts for these name a constraint or the file, and never a value.
WITHOUT_DATA = ("CONSTRAINT", "MISMATCH", "READONLY", "NOTADB", "CORRUPT")


def file_of(url: str) -> Path:
    return Path(url.removeprefix(SQLITE))


def check_url(url: str) -> None:
    file = file_of(url)
    if file.name in ("", ":memory:") or "?" in file.name or "\0" in url:
        raise ValueError("it must name a file and have no options, as in sqlite:////srv/shop.db")
    if not file.is_absolute():
        raise ValueError("the path must be absolute, as in sqlite:////srv/shop.db")
    if _is_own_database(file):
        raise ValueError(OWN_DATABASE)


def _is_own_database(file: Path) -> bool:
    own = settings.DATABASES["default"]
    # The second stays behind when an installation moves to PostgreSQL.
    for each in (
        str(own["NAME"]) if own["ENGINE"].endswith("sqlite3") else "",
        settings.DATA_DIR / "sayso.sqlite3",
    ):
        with suppress(OSError):
            if each and (os.path.realpath(file) == os.path.realpath(each) or file.samefile(each)):
                return True
    return False


class Sqlite(Database):
    default_schema = MAIN

    def __init__(self, target: Target, *, writes: bool) -> None:
        self._file, self._timeout = file_of(target.url), target.timeout
        self._reach = Reach()
        self._replaced: set[Access] = set()  # the deletes that a REPLACE may make
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise Rejected(f"The worker has SQLite {sqlite3.sqlite_version}, and needs 3.37 or later.")
        if _is_own_database(self._file):
            raise Rejected(f"The connection {target.name} is refused: {OWN_DATABASE}.")
        with self._errors():
            self._connection = Connection(self._file, target.timeout)
            try:
                self._begin(writes)
            except SqliteError:
                self.close()
                raise

    def _begin(self, writes: bool) -> None:
        """One transaction spans everything, so the schema cannot change between `reach` and the run."""
        self._connection.execute("PRAGMA foreign_keys = ON")
        self._connection.execute(f"PRAGMA query_only = {not writes}")
        self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        self._schema = Schema(self._connection)
        self._compiler = Compiler(self._connection, self._schema)

    def close(self) -> None:
        self._connection.close()

    def reach(self, statement: Statement) -> set[Access]:
        with self._errors():
            self._reach = self._compiler.reach(statement.text, _bound(statement))
            if statement.target:
                self._check_target(statement.target.name, statement)
            if self._tables_replaced(statement):
                self._follow_replace(statement)
        return self._reach.accesses

    def _check_target(self, name: str, statement: Statement) -> None:
        if name in self._schema.full_text:
            raise Rejected(
                "Sayso cannot show the rows of a full-text table, so only triggers may change one.",
                touched=self._reach.accesses,
            )
        # With a RETURNING, some versions of SQLite take such a change and do nothing.
        is_view = self._schema.kinds.get(name) == "view"
        if is_view and statement.returning and statement.verb not in self._schema.writes(name):
            raise Rejected("That view cannot be changed. Change its table.", touched=self._reach.accesses)

    def _tables_replaced(self, statement: Statement) -> set[TableName]:
        """A statement's REPLACE holds for the statements in its triggers too."""
        in_trigger = any(uses_replace(self._schema.triggers[name].sql) for name in self._reach.triggers)
        return {
            each.table
            for each in self._reach.accesses
            if each.verb in ("insert", "update") and self._schema.kinds[each.table.name] == "table"
            if uses_replace(statement.text)
            or uses_replace(self._schema.definitions[each.table.name])
            or (in_trigger and each in self._reach.by_trigger)
        }

    def _follow_replace(self, statement: Statement) -> None:
        """ChangeLog sees what it deletes only with recursive triggers, which must alter nothing else."""
        usual = self._reach
        self._connection.execute("PRAGMA recursive_triggers = ON")
        self._reach = self._compiler.reach(statement.text, _bound(statement))
        self._replaced = {Access(table, "delete") for table in self._tables_replaced(statement)}
        self._reach.accesses |= self._replaced
        written = {table.name for table, verb in usual.by_trigger if verb != "read"}
        can_recur = any(self._schema.triggers[name].table in written for name in usual.triggers)
        if can_recur or self._reach.triggers != usual.triggers:
            raise Rejected(
                "With this table's triggers, Sayso cannot show what REPLACE deletes. "
                "If the statement has REPLACE, use INSERT … ON CONFLICT (…) DO UPDATE.",
                touched=self._reach.accesses,
            )

    def query(self, statement: Statement, rows: Rows) -> set[Access]:
        with self._errors():
            rows.columns = self._connection.execute(statement.text, _bound(statement), is_agents=True)
            for row in self._connection.rows():
                if not rows.add(row):
                    break
        return self._reach.accesses

    def change(self, statement: Statement, tally: Tally, rows: Rows) -> set[Access]:
        written = {table.name for table, verb in self._reach.accesses if verb != "read"}
        with self._errors():
            logs = {
                name: ChangeLog(self._connection, self._schema, name)
                for name in written
                if self._schema.kinds[name] == "table"
            }
            broken = self._broken_deferred_keys()
            rows.columns = self._connection.execute(statement.text, _bound(statement), is_agents=True)
            for row in self._connection.rows():
                rows.add(row)
            if self._broken_deferred_keys() > broken:
                raise SqliteError("SQLITE_CONSTRAINT_FOREIGNKEY", "FOREIGN KEY constraint failed")
            for name, log in logs.items():
                table = TableName(MAIN, name)
                parts = {
                    verb: tally.include(table, verb, self._part(statement, table, verb, log))
                    for verb in WRITES
                }
                for verb, before, after in log.changes():
                    parts[verb].add(before, after)
        return self._reach.accesses

    def _broken_deferred_keys(self) -> int:
        """SQLite checks them only at the commit, which a preview never reaches."""
        return sum(
            self._connection.all("SELECT count(*) FROM pragma_foreign_key_check(?, 'main')", name)[0][0]
            for name in {table.name for table, _ in self._reach.accesses}
            if "deferred" in self._schema.definitions.get(name, "").lower()
        )

    def _part(self, statement: Statement, table: TableName, verb: Write, log: ChangeLog) -> TableTally:
        names, access = [column.name for column in log.columns], Access(table, verb)
        by_trigger = dict.fromkeys(self._reach.set_by_trigger[table.name], False)
        cause: Cause = ""
        if access in statement.named or (table == statement.target and access in self._replaced):
            assignable = [lower_ascii(column.name) for column in log.columns if not column.is_generated]
            assigned = statement.assigned.of_rows(verb, assignable) | by_trigger
        else:
            assigned, cause = by_trigger, "trigger" if access in self._reach.by_trigger else "cascade"
        by_name = {name: assigned[lower_ascii(name)] for name in names if lower_ascii(name) in assigned}
        return TableTally(names, log.key, by_name, cause)

    def commit(self) -> None:
        try:
            self._connection.execute("COMMIT")
        except SqliteError as error:
            if error.name.startswith(("SQLITE_CONSTRAINT", "SQLITE_BUSY")):
                raise Rejected(f"SQLite did not commit it: {error}.") from None
            raise Unavailable(f"SQLite failed during the commit: {error}.") from None

    def tables(self) -> list[TableDescription]:
        found, is_writable = [], self._is_writable()
        with self._errors():
            for name in filter(self._schema.is_usable, self._schema.kinds):
                table, kind, sources = TableName(MAIN, name), self._schema.kinds[name], set[TableName]()
                if kind != "table":
                    try:
                        reach = self._compiler.reach(f"SELECT * FROM {quote(name)}")
                    except Rejected:
                        continue  # such as a view of a table that is gone
                    sources = {each.table for each in reach.accesses} - {table}
                columns = self._schema.columns(name)
                types, key = [(each.name, each.type) for each in columns], self._schema.key(columns)
                verbs: list[Verb] = ["read", *(self._schema.writes(name) if is_writable else ())]
                kind = "full-text table" if kind == "virtual" else kind
                found.append(TableDescription(table, kind, types, key, verbs, sources))
        return found

    def health(self) -> Health:
        text = f"SQLite {sqlite3.sqlite_version}, tables and views: {len(self.tables())}"
        if self._is_writable():
            return Health("ok", text)
        return Health("note", f"{text}; changes will fail, as this user cannot write the file or its folder")

    def _is_writable(self) -> bool:
        return os.access(self._file, os.W_OK) and os.access(self._file.resolve().parent, os.W_OK)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except SqliteError as error:
            raise self._translated(error) from None

    def _translated(self, error: SqliteError) -> Rejected | Unavailable:
        kind, text, touched = [*error.name.split("_"), ""][1], str(error), self._reach.accesses
        limits = {
            "INTERRUPT": f"It was stopped at its time limit of {self._timeout:g} s. Narrow the statement.",
            "NOMEM": f"It needs more than {MAX_MEMORY // 2**20} MiB of memory. Narrow the statement.",
            "TOOBIG": f"A value or a row is longer than {MAX_CELL_BYTES // 2**20} MiB. Leave it out.",
        }
        if kind in limits:
            return Rejected(limits[kind], touched=touched)
        if kind == "CANTOPEN":
            return Unavailable(
                "The database's file is missing, or cannot be opened. An admin must look at it."
            )
        if kind in UNAVAILABLE:
            return Unavailable(f"SQLite cannot use the file now: {text}.")
        # A trigger's message may be made of values, unless it stands in the trigger as it is.
        is_computed = error.name == "SQLITE_CONSTRAINT_TRIGGER" and not any(
            "'{}'".format(text.replace("'", "''")) in each.sql for each in self._schema.triggers.values()
        )
        if kind in WITHOUT_DATA and not is_computed:
            return Rejected(f"SQLite refuses it: {text[:300].rstrip('.')}.", touched=touched)
        return Rejected("The statement failed as it ran, on a value that it cannot handle.", text, touched)


def _bound(statement: Statement) -> list[Any]:
    """A list or a map becomes JSON text, as `json_each` takes it."""
    return [
        json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for value in statement.params
    ]
