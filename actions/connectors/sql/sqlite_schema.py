"""What an SQLite database has, and which of it a statement reaches."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from intents.engine.reasons import quoted

from .database import Rejected
from .names import Access, TableName, Verb, lower_ascii
from .sqlite_process import Connection

MAIN = "main"
VERBS: dict[int, Verb] = {
    sqlite3.SQLITE_READ: "read",
    sqlite3.SQLITE_INSERT: "insert",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete",
}
TABLE_FUNCTIONS = ("json_each", "json_tree")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    place_in_key: int  # from 1, or 0
    is_generated: bool


@dataclass
class Reach:
    accesses: set[Access] = field(default_factory=set)
    triggers: set[str] = field(default_factory=set)
    by_trigger: set[Access] = field(default_factory=set)
    set_by_trigger: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # columns, by table


class Schema:
    """Its names are in lower case. It holds for as long as the connection's transaction does."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        listed = connection.all("SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main'")
        self.kinds = {lower_ascii(name): kind for name, kind, _ in listed}  # table, view, virtual or shadow
        self.without_rowid = {lower_ascii(name) for name, _, without in listed if without}
        self._modules = {name for (name,) in connection.all("PRAGMA module_list")}
        self._pages: dict[int, str] = {}
        self.definitions: dict[str, str] = {}
        self.triggers: dict[str, str] = {}
        for kind, name, table, page, sql in connection.all("SELECT * FROM main.sqlite_master"):
            self._pages[page] = lower_ascii(table)
            if kind in ("table", "trigger"):
                (self.definitions if kind == "table" else self.triggers)[lower_ascii(name)] = sql

    def is_ordinary(self, name: str) -> bool:
        return self.kinds.get(name) in ("table", "view") and not name.startswith("sqlite_")

    def columns(self, table: str) -> list[Column]:
        found = self._connection.all(
            "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?, 'main')", table
        )
        return [Column(name, kind, place, bool(hidden)) for name, kind, place, hidden in found]

    def key(self, columns: Iterable[Column]) -> list[str]:
        return [each.name for each in sorted(columns, key=lambda c: c.place_in_key) if each.place_in_key]

    def reach(self, reports: Iterable[tuple[Any, ...]], pages_read: Iterable[int]) -> Reach:
        """From the authorizer's reports and the compiled program, since each misses something.

        The authorizer is not told of a table that is used only in USING or NATURAL JOIN. The program
        knows nothing of views.
        """
        reach = Reach()
        for action, table, column, _, inside in reports:
            inside = lower_ascii(inside or "")
            if self.kinds.get(inside) == "view":
                reach.accesses.add(Access(TableName(MAIN, inside), "read"))
            if action == sqlite3.SQLITE_READ and not column and self.kinds.get(lower_ascii(table)) == "table":
                continue  # it may be a WITH of the same name, and the program tells if it is not
            if action in VERBS and self._is_table(table := lower_ascii(table)):
                access = Access(TableName(MAIN, table), VERBS[action])
                reach.accesses.add(access)
                if inside in self.triggers:
                    reach.triggers.add(inside)
                    reach.by_trigger.add(access)
                    if access.verb == "update":
                        reach.set_by_trigger[table].add(lower_ascii(column))
        for page in pages_read:
            table = self._pages.get(page, "sqlite_master")
            if table != "sqlite_sequence" and self._is_table(table):  # which AUTOINCREMENT reads
                reach.accesses.add(Access(TableName(MAIN, table), "read"))
        return reach

    def _is_table(self, name: str) -> bool:
        """False for the name of a WITH, or a harmless function in FROM."""
        if self.is_ordinary(name):
            return True
        is_special = name in self.kinds or name in self._modules or name.startswith(("sqlite_", "pragma_"))
        if is_special and name not in TABLE_FUNCTIONS:
            raise Rejected(
                f"The statement reaches {quoted(name)}, which is a virtual table or one of SQLite's own. "
                "Sayso cannot tell what those touch. Use ordinary tables and views."
            )
        return False
