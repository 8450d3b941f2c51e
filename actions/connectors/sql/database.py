"""What the connector asks of PostgreSQL and of SQLite alike."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from actions.connectors.protocol import Health, Target

from .assigned import Assigned
from .names import Access, TableName, Verb
from .rows import Rows
from .tally import Tally

LOCK_WAIT = 5.0  # seconds, or half of the connection's timeout if that is less


@dataclass(frozen=True)
class Statement:
    """One SELECT, INSERT, UPDATE or DELETE. Its names are folded as the database folds them."""

    text: str  # the agent's own, with no final semicolon and the placeholders $1 (PostgreSQL) or ?1 (SQLite)
    params: tuple[Any, ...]  # JSON values, one for each number
    verb: Verb
    target: TableName | None  # None for a SELECT
    named: frozenset[Access]
    functions: frozenset[str] = frozenset()  # every name before a "(" that may be a call, without its schema
    attributes: frozenset[str] = frozenset()  # every name after a ".", which PostgreSQL may take for a call
    returning: bool = False
    assigned: Assigned = field(default_factory=Assigned)


@dataclass(frozen=True)
class TableDescription:
    table: TableName
    kind: str  # "table", "view" or "full-text table"
    columns: Sequence[tuple[str, str]]  # each name and type
    key: Sequence[str]
    verbs: Sequence[Verb]  # those that the database grants
    sources: Collection[TableName] = ()  # what a view reads, through other views too


class Rejected(Exception):
    """The statement had no effect, and would fare no better a second time.

    The message holds no data of any table. `detail` is the database's own text, which may. That is released
    only if `touched` is known, and all of it has been judged.
    """

    def __init__(self, message: str, detail: str = "", touched: set[Access] | None = None) -> None:
        super().__init__(message)
        self.detail, self.touched = detail, touched


class Unavailable(Exception):
    """No connection, a lost one, a lock not had in time, or a deadlock. The message holds no data."""


class Database(ABC):
    """One connection, for one call of the connector. Any method may raise Rejected or Unavailable.

    All calls together end within the target's timeout. Only `commit` has a lasting effect.
    """

    default_schema: ClassVar[str]
    needs_rehearsal = False  # after `reach`: a function may touch more, which only a run can tell

    @abstractmethod
    def __init__(self, target: Target, *, writes: bool) -> None:
        """Connects, and refuses Sayso's own database. Unless it `writes`, the database keeps it read-only."""

    @abstractmethod
    def close(self) -> None:
        """Rolls back what is not committed. It raises nothing."""

    @abstractmethod
    def reach(self, statement: Statement) -> set[Access]:
        """What the statement can touch, through views, cascades and triggers too, without running it."""

    @abstractmethod
    def query(self, statement: Statement, rows: Rows) -> set[Access]:
        """Follows `reach`. Streams into `rows` until that is full, and gives all that was touched."""

    @abstractmethod
    def change(self, statement: Statement, tally: Tally, rows: Rows) -> set[Access]:
        """Follows `reach`. Runs it and checks deferred constraints, and gives all that was touched.

        `tally` gets every changed row of every table, and `rows` those of a RETURNING.
        """

    def receipt(self) -> str:
        """What `committed` needs to tell the fate of the open transaction. It holds no space."""
        return "-"

    @abstractmethod
    def commit(self) -> None:
        """Rejected means that it certainly did not commit, and Unavailable that it may have."""

    def committed(self, receipt: str) -> bool | None:
        """Whether another connection's transaction has committed. None unless that is beyond doubt."""
        return None

    @abstractmethod
    def tables(self) -> list[TableDescription]:
        """The tables and views for which the database grants anything, without its own."""

    @abstractmethod
    def health(self) -> Health: ...
