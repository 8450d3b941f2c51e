"""Tables, and how they are spelled in resources, facts and results."""

import re
from typing import Literal, NamedTuple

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


def no_table(connection: str) -> str:
    return f"{connection}/-/-/read"


def lower_ascii(name: str) -> str:
    """Both databases fold only A to Z."""
    return name.encode().lower().decode()


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def _escaped(name: str) -> str:
    return ESCAPED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name) or "%"
