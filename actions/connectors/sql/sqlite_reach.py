"""What a statement can reach in SQLite, found by compiling it.

The authorizer's reports and the compiled program each miss something. The authorizer is not told of a table
that is used only in USING or NATURAL JOIN, and the program knows nothing of views.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from intents.engine.reasons import quoted

from .database import Rejected
from .names import Access, TableName, Verb, lower_ascii, quote
from .sqlite_process import Connection, SqliteError
from .sqlite_schema import MAIN, Schema

VERBS: dict[int, Verb] = {
    sqlite3.SQLITE_READ: "read",
    sqlite3.SQLITE_INSERT: "insert",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete",
}
TABLE_FUNCTIONS = ("json_each", "json_tree")
UNSEEN = (
    "Sayso cannot tell what that touches. Use the tables and views that the connection's `_tables` "
    "operation lists."
)


@dataclass
class Reach:
    accesses: set[Access] = field(default_factory=set)
    triggers: set[str] = field(default_factory=set)
    by_trigger: set[Access] = field(default_factory=set)
    set_by_trigger: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # columns, by table


class Compiler:
    def __init__(self, connection: Connection, schema: Schema) -> None:
        self._connection, self._schema = connection, schema
        self._modules = {name for (name,) in connection.all("PRAGMA module_list")}
        # A program has only the address of a virtual table. This also gets the first use of each function
        # done, which the authorizer would see as a change of the schema.
        self._virtual: dict[str, str] = {}
        for name in (*TABLE_FUNCTIONS, *schema.full_text):
            with suppress(SqliteError):
                program = connection.all(f"EXPLAIN SELECT 1 FROM {quote(name)}")
                self._virtual |= {step[5]: name for step in program if step[1] == "VOpen"}

    def reach(self, sql: str, params: Sequence[Any] = ()) -> Reach:
        try:
            self._connection.execute(f"EXPLAIN {sql}", params, is_agents=True)
        except SqliteError as error:
            if error.name not in ("SQLITE_ERROR", "SQLITE_AUTH"):
                raise
            # Nothing has run, so the text holds names at most.
            touched = self._reported(set()).accesses
            raise Rejected(f"SQLite cannot run it: {str(error)[:300]}.", touched=touched) from None
        read, only_for_keys = self._opened(self._connection.rows())
        reach = self._reported(only_for_keys)
        reach.accesses |= {_read(table) for table in read if self._is_table(table)}
        sources = [
            self._schema.full_text.get(table.name) for table, verb in reach.accesses if verb != "insert"
        ]
        reach.accesses |= {_read(source) for source in sources if source}
        return reach

    def _opened(self, program: Iterable[tuple[Any, ...]]) -> tuple[set[str], set[str]]:
        """The tables that it reads, and those that it opens only to see whether a broken key is mended.

        A DELETE of orders does that to their customers, and learns nothing of them.
        """
        read, for_keys, skipped_until = set[str](), set[str](), 0
        for address, opcode, _, operand, database, virtual, *_ in program:
            if opcode in ("Init", "FkIfZero"):  # each trigger's addresses start anew, at an Init
                skipped_until = operand if opcode == "FkIfZero" else 0
            elif opcode in ("OpenRead", "ReopenIdx") and database == 0:
                table = self._schema.pages.get(operand, "sqlite_master")
                (for_keys if address < skipped_until else read).add(table)
            elif opcode == "VOpen":
                read.add(self._virtual.get(virtual, ""))
        return read - {"sqlite_sequence"}, for_keys - read  # AUTOINCREMENT reads that

    def _reported(self, only_for_keys: set[str]) -> Reach:
        reach, kinds = Reach(), self._schema.kinds
        for action, table, column, _, inside in self._connection.take_reports():
            table, inside = lower_ascii(table or ""), lower_ascii(inside or "")
            if kinds.get(inside) == "view":
                reach.accesses.add(_read(inside))
            if inside in self._schema.triggers:
                reach.triggers.add(inside)
            # With no column it may be a WITH of a table's name. The program tells if it is the table.
            is_no_read = table in only_for_keys or (not column and kinds.get(table) == "table")
            if action not in VERBS or (VERBS[action] == "read" and is_no_read) or not self._is_table(table):
                continue
            access = Access(TableName(MAIN, table), VERBS[action])
            reach.accesses.add(access)
            if inside in self._schema.triggers:
                reach.by_trigger.add(access)
                if access.verb == "update":
                    reach.set_by_trigger[table].add(lower_ascii(column))
        return reach

    def _is_table(self, name: str) -> bool:
        """False for the name of a WITH, or a harmless function in FROM."""
        if self._schema.is_usable(name):
            return True
        if not name:
            raise Rejected(f"The statement reaches a virtual table. {UNSEEN}")
        is_special = name in self._schema.kinds or name in self._modules
        if (is_special or name.startswith(("sqlite_", "pragma_"))) and name not in TABLE_FUNCTIONS:
            raise Rejected(
                f"The statement reaches {quoted(name)}, a virtual table or one of SQLite's own. {UNSEEN}"
            )
        return False


def _read(table: str) -> Access:
    return Access(TableName(MAIN, table), "read")
