"""Finds the rows that a statement changes in an SQLite table, by temporary triggers that only it sees.

They keep each row as it first was. So a row counts once, however often triggers go on to change it.
"""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from .database import Rejected
from .names import Write, lower_ascii, quote
from .sqlite_process import Connection
from .sqlite_schema import MAIN, Schema


class ChangeLog:
    def __init__(self, connection: Connection, schema: Schema, table: str) -> None:
        self._connection, self._table = connection, quote(MAIN, table)
        self._log = f"sayso_{secrets.token_hex(8)}"
        self.columns = schema.columns(table)
        self.key = schema.key(self.columns)
        self._names = [quote(column.name) for column in self.columns]
        self._identity = [*map(quote, self.key)] if table in schema.without_rowid else [self._rowid()]
        # Where the row is now, or NULL once it is deleted.
        self._places = [f"place{number}" for number in range(len(self._identity))]
        self._olds = [f"old{number}" for number in range(len(self._names))]
        self._install()

    def _rowid(self) -> str:
        taken = {lower_ascii(column.name) for column in self.columns}
        if free := [name for name in ("rowid", "_rowid_", "oid") if name not in taken]:
            return free[0]
        raise Rejected("Sayso cannot follow the rows of a table with the columns rowid, _rowid_ and oid.")

    def _install(self) -> None:
        log, places = self._log, ", ".join(self._places)
        old, new = (", ".join(f"{row}.{name}" for name in self._identity) for row in ("old", "new"))
        # The + takes away the column's affinity, which would keep the log's index from being used.
        is_old, is_new = (
            " AND ".join(f"{p} = +{row}.{name}" for p, name in zip(self._places, self._identity, strict=True))
            for row in ("old", "new")
        )
        values = ", ".join(f"old.{name}" for name in self._names)
        is_first = f"NOT EXISTS (SELECT 1 FROM {log} WHERE {is_old})"
        # Cascades run between a row's change and its AFTER trigger, and may come back to that row or its
        # place. So the row is kept BEFORE. It counts as `changed` only AFTER, as OR IGNORE may skip it.
        keep = f"INSERT INTO {log} SELECT {old}, 1, 0, {values} WHERE {is_first}"
        is_kept = f"rowid = (SELECT min(rowid) FROM {log} WHERE {is_old})"
        forget_twin = f"DELETE FROM {log} WHERE {is_new} AND NOT ({is_old})"  # kept again, at its new place
        move = f"UPDATE {log} SET ({places}, changed) = ({new}, 1) WHERE {is_kept}"
        # Meanwhile a trigger may give the row's old place to another, or take the row from its new one.
        same = " AND ".join(f"t.{name} = new.{name}" for name in self._identity)
        vacant = f"({old}) IS NOT ({new}) AND NOT EXISTS (SELECT 1 FROM {self._table} AS t WHERE {same})"
        lose_track = f"INSERT INTO {log} (changed) SELECT 1 WHERE {vacant}"
        bodies = {
            "BEFORE UPDATE": f"{keep}; {lose_track} AND EXISTS (SELECT 1 FROM {log} WHERE {is_new})",
            "BEFORE DELETE": keep,
            "AFTER INSERT": f"INSERT INTO {log} ({places}, existed, changed) VALUES ({new}, 0, 1)",
            "AFTER UPDATE": f"{lose_track}; {forget_twin}; {move}",
            "AFTER DELETE": f"UPDATE {log} SET place0 = NULL, changed = 1 WHERE {is_kept}",
        }
        columns = f"{places}, existed, changed, {', '.join(self._olds)}"
        self._connection.execute(f"CREATE TEMP TABLE {log} ({columns})")
        self._connection.execute(f"CREATE INDEX temp.{log}_places ON {log} ({places})")
        for number, (event, body) in enumerate(bodies.items()):
            self._connection.execute(
                f"CREATE TEMP TRIGGER {log}_{number} {event} ON {self._table} BEGIN {body}; END"
            )

    def changes(self) -> Iterator[tuple[Write, Sequence[Any] | None, Sequence[Any] | None]]:
        """Each row before and after."""
        same = " AND ".join(
            f"t.{name} = log.{p}" for p, name in zip(self._places, self._identity, strict=True)
        )
        values = ", ".join([*(f"log.{old}" for old in self._olds), *(f"t.{name}" for name in self._names)])
        self._connection.execute(
            f"SELECT log.existed, t.{self._identity[0]} IS NOT NULL, {values} "
            f"FROM {self._log} AS log LEFT JOIN {self._table} AS t ON {same} WHERE log.changed"
        )
        for existed, exists, *row in self._connection.rows():
            if existed is None:
                raise Rejected(
                    "A trigger moves or deletes rows while their keys change. Sayso cannot show that."
                )
            before, after = row[: len(self._names)], row[len(self._names) :]
            if existed and exists:
                yield "update", before, after
            elif existed:
                yield "delete", before, None
            elif exists:
                yield "insert", None, after
