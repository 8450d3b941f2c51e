"""The two databases and their tables, as they are spelled in URLs, resources, facts and results."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

Dialect = Literal["postgres", "sqlite"]
PRODUCTS = {"postgres": "PostgreSQL", "sqlite": "SQLite"}
SQLITE = "sqlite:///"  # how their URLs start
POSTGRES = ("postgresql://", "postgres://")
DEFAULT_SCHEMAS = {"postgres": "public", "sqlite": "main"}
Write = Literal["insert", "update", "delete"]
Verb = Literal["read", Write]
WRITES: tuple[Write, ...] = ("insert", "update", "delete")
VERBS: tuple[Verb, ...] = ("read", *WRITES)
# Whatever has a meaning in a resource, a glob or `schema.table`, or cannot be seen. "-" stands for no table.
ESCAPED = re.compile(r"[^\w$-]|^-$")


class TableName(NamedTuple):
    """As PostgreSQL's catalog has it. SQLite ignores the case of A to Z, so there they are in lower case."""

    schema: str
    name: str

    def label(self, default_schema: str) -> str:
        return ".".join(map(_escaped, self[self.schema == default_schema :]))


class Access(NamedTuple):
    table: TableName
    verb: Verb

    def resource(self, connection: str) -> str:
        return "/".join([connection, *map(_escaped, self.table), self.verb])


def with_reads(accesses: Iterable[Access]) -> set[Access]:
    """How many rows an UPDATE or a DELETE finds tells of the table's values."""
    found = set(accesses)
    return found | {Access(table, "read") for table, verb in found if verb in ("update", "delete")}


def resources_of(connection: str, accesses: Iterable[Access]) -> tuple[str, ...]:
    """Writes come first, as the first resource stands for the action."""
    ordered = sorted(accesses, key=lambda access: (access.verb == "read", access))
    return tuple(access.resource(connection) for access in ordered) or (no_table(connection),)


def no_table(connection: str) -> str:
    return f"{connection}/-/-/read"


def lower_ascii(name: str) -> str:
    """Both databases fold only A to Z."""
    return name.encode().lower().decode()


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def _escaped(name: str) -> str:
    return ESCAPED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name) or "%"
