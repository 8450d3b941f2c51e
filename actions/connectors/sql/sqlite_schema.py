"""What an SQLite database has. Its names are in lower case."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .names import DEFAULT_SCHEMAS, WRITES, Write, lower_ascii
from .sqlite_process import Connection
from .tokens import sqlite_words

MAIN = DEFAULT_SCHEMAS["sqlite"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    place_in_key: int  # from 1, or 0
    is_generated: bool


@dataclass(frozen=True)
class Trigger:
    table: str
    sql: str


class Schema:
    """It holds for as long as the connection's transaction does."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        listed = connection.all("SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main'")
        self.kinds = {lower_ascii(name): kind for name, kind, _ in listed}  # table, view, virtual or shadow
        self.without_rowid = {lower_ascii(name) for name, _, without in listed if without}
        self.pages: dict[int, str] = {}  # the table of each root page, an index's too
        self.definitions: dict[str, str] = {}
        self.triggers: dict[str, Trigger] = {}
        for kind, name, table, page, sql in connection.all("SELECT * FROM main.sqlite_master"):
            self.pages[page] = lower_ascii(table)
            if kind == "table":
                self.definitions[lower_ascii(name)] = sql
            elif kind == "trigger":
                self.triggers[lower_ascii(name)] = Trigger(lower_ascii(table), sql)
        # For each full-text table, the table whose text it gives out, or "".
        self.full_text = {
            name: source
            for name, kind in self.kinds.items()
            if kind == "virtual" and (source := self._source_of_text(name)) is not None
        }

    def _source_of_text(self, name: str) -> str | None:
        """None for another kind of virtual table, and if the source is unclear or is a view."""
        words = sqlite_words(self.definitions[name])
        if words[4:6] not in (["using", f"fts{version}"] for version in (3, 4, 5)):
            return None
        for option, sign, source in zip(words, words[1:], words[2:], strict=False):
            if (option, sign) == ("content", "="):
                return source if not source or self.kinds.get(source) == "table" else None
        return "" if self.kinds.get(f"{name}_content") == "shadow" else None

    def is_usable(self, name: str) -> bool:
        is_ordinary = self.kinds.get(name) in ("table", "view") and not name.startswith("sqlite_")
        return is_ordinary or name in self.full_text

    def writes(self, name: str) -> list[Write]:
        """A view takes those for which it has a trigger."""
        texts = " ".join(trigger.sql for trigger in self.triggers.values() if trigger.table == name)
        is_table = self.kinds[name] == "table"
        return [verb for verb in WRITES if is_table or re.search(rf"(?i)\binstead\s+of\s+{verb}\b", texts)]

    def columns(self, table: str) -> list[Column]:
        found = self._connection.all(
            "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1", table
        )
        return [Column(name, kind, place, bool(hidden)) for name, kind, place, hidden in found]

    def key(self, columns: Iterable[Column]) -> list[str]:
        return [each.name for each in sorted(columns, key=lambda c: c.place_in_key) if each.place_in_key]
