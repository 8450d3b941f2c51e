"""Takes one SELECT, INSERT, UPDATE or DELETE, and refuses the rest. It does no I/O.

A parser cannot see through a view or a trigger, so the database is asked as well: see `Database.reach`.
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from sqlglot import exp

from intents.engine.reasons import quoted

from .assigned import Assigned
from .database import Statement
from .names import DEFAULT_SCHEMAS, Access, Dialect, TableName, Verb, with_reads
from .outline import Outline
from .parse_assignments import assigned_columns
from .tokens import Params, Token, bind, native_text, refusal, split

OPENINGS = ("select", "values", "with", "(", "insert", "update", "delete")
VERBS: dict[type[exp.Expr], Verb] = {exp.Insert: "insert", exp.Update: "update", exp.Delete: "delete"}
TAKEN = "Send one SELECT as a query, or one INSERT, UPDATE or DELETE as a change."
LISTING = "The connection's `_tables` operation lists the tables and their columns."
REFUSED_PARTS: dict[type[exp.Expr], str] = {
    exp.Into: "SELECT … INTO makes a table, which is not allowed. Leave out the INTO.",
    exp.Lock: "FOR UPDATE and FOR SHARE are not allowed, as no lock outlasts the statement. Leave it out.",
    exp.Merge: "MERGE is not allowed. Use INSERT … ON CONFLICT, UPDATE or DELETE.",
    **dict.fromkeys(VERBS, "A WITH cannot hold a change. Send each INSERT, UPDATE or DELETE by itself."),
}
# They turn a name into a catalog's number and back, and so tell of tables that are closed.
CATALOG_TYPE = re.compile("reg(class|collation|dictionary|namespace|oper|operator|proc|procedure|role|type)")


def parse(text: str, params: Params, dialect: Dialect, functions: Collection[str]) -> Statement:
    """`functions` are those that the connection lists. May raise Denied."""
    if text.lstrip().startswith("```"):
        raise refusal("Send the statement by itself, with no code fence around it.")
    tokens = split(text, dialect)
    _check_tokens(text, tokens, dialect)
    tokens, values = bind(text, tokens, params, dialect)
    outline = Outline(tokens, dialect, functions)
    tree = outline.tree
    verb = _verb(tree)
    written = tree.this.find(exp.Table) if verb != "read" and isinstance(tree.this, exp.Expr) else None
    if verb != "read" and not (written and _is_named(written)):
        raise refusal(f"The {verb.upper()} names no table.")
    target = _table_name(outline, written) if written else None
    named = {Access(table, "read") for table in _tables_read(outline, written)}
    returning = bool(tree.args.get("returning"))
    if target:
        conflict = tree.args.get("conflict")
        verbs: dict[Verb, object] = {"read": returning, "update": conflict and conflict.expressions}
        named |= {Access(target, each) for each, used in (verbs | {verb: True}).items() if used}
    return Statement(
        text=native_text(text, tokens, dialect),
        params=tuple(values),
        verb=verb,
        target=target,
        named=frozenset(with_reads(named)),
        functions=frozenset(path[-1] for path in outline.paths.values()),
        attributes=frozenset(
            name.value for dot, name in pairwise(tokens) if dot.syntax == "." and name.is_name
        ),
        returning=returning,
        assigned=assigned_columns(outline, values) if target else Assigned(),
    )


def _check_tokens(text: str, tokens: list[Token], dialect: Dialect) -> None:
    if not tokens:
        raise refusal(f"The statement is empty. {TAKEN}")
    if any(token.syntax == ";" for token in tokens):
        raise refusal("That is more than one statement. Send each as an action of its own.")
    for token in tokens:
        if dialect == "postgres" and token.is_name and CATALOG_TYPE.fullmatch(token.value):
            raise refusal(f"The type {token.value} reads the system catalogs, which are closed.")
    if tokens[0].syntax not in OPENINGS and (dialect, tokens[0].syntax) != ("sqlite", "replace"):
        hint = f" {LISTING}" if tokens[0].syntax in ("describe", "pragma", "show") else ""
        opening = quoted(tokens[0].value.upper(), 30)
        raise refusal(f"A statement that starts with {opening} is not allowed. {TAKEN}{hint}")


def _verb(tree: exp.Expr) -> Verb:
    for node in tree.find_all(*REFUSED_PARTS):
        if node is not tree or type(node) not in VERBS:
            raise refusal(REFUSED_PARTS[type(node)])
    if not isinstance(tree, (exp.Query, exp.Values, *VERBS)):
        raise refusal(f"That kind of statement is not allowed. {TAKEN}")
    return VERBS.get(type(tree), "read")


def _is_named(table: exp.Table) -> bool:
    """sqlglot calls a function in FROM a table too."""
    return isinstance(table.this, exp.Identifier)


def _tables_read(outline: Outline, written: exp.Table | None) -> Iterator[TableName]:
    places = {
        (id(part.parent), outline.name_of(part.args["alias"])): part.index or 0
        for part in outline.tree.find_all(exp.CTE)
    }
    for table in outline.tree.find_all(exp.Table):
        if _is_named(table):
            is_table = not _names_a_with(outline, table, places)
        else:
            is_table = outline.is_virtual(table.this)
        if is_table and table is not written and table.arg_key != "indexed":
            yield _table_name(outline, table)


def _names_a_with(outline: Outline, table: exp.Table, places: dict[tuple[int, str], int]) -> bool:
    """`places` has the position of each part of a WITH, by the clause's `id` and the part's name."""
    if table.db:
        return False
    name, node, inside = outline.name_of(table.this), table.parent, None
    while node:
        if isinstance(node, exp.CTE):
            inside = node
        elif (clause := node.args.get("with_")) and (place := places.get((id(clause), name))) is not None:
            # Unless it is RECURSIVE, PostgreSQL shows a part only those before it.
            is_ordered = outline.dialect == "postgres" and not clause.args.get("recursive")
            if not (is_ordered and inside and inside.parent is clause and place >= (inside.index or 0)):
                return True
        node = node.parent
    return False


def _table_name(outline: Outline, table: exp.Table) -> TableName:
    schema = outline.name_of(table.args["db"]) if table.db else DEFAULT_SCHEMAS[outline.dialect]
    name = outline.name_of(table.this)
    if outline.dialect == "postgres":
        is_system = schema == "information_schema" or (schema if table.db else name).startswith("pg_")
    else:
        is_system = schema == "temp" or name.startswith(("sqlite_", "pragma_"))
    if is_system:
        raise refusal(
            f"{quoted(name)} is among the database's catalogs and statistics, which are closed. {LISTING}"
        )
    return TableName(schema, name)
