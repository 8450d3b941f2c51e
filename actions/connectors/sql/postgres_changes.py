"""Finds the rows that an open transaction has changed, with no right but SELECT.

A second connection shares the transaction's snapshot, and so still sees the rows as they were. A row version
that only it sees was updated or deleted. One that only the transaction sees is new.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from psycopg.sql import Literal

from .database import Rejected
from .names import WRITES, Write, quote
from .postgres_relations import Counts, Relation
from .postgres_session import Session
from .tally import SAMPLE_CELL_LENGTH, TableTally

SHAPE = """
SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum),
    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid
        AND atttypid = ANY('{bool, int2, int4, int8, float4, float8}'::regtype[])),
    ARRAY(SELECT attname::text FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = c.oid AND (attidentity <> '' OR adbin::text NOT LIKE '{CONST%')),
    ARRAY(SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY key (number, place),
        pg_attribute WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number
        ORDER BY place),
    (SELECT bool_and(typtype = 'e' OR typcategory <> 'A' AND coalesce(nullif(typbasetype, 0), t.oid) < 16384)
        FROM pg_constraint, pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = ANY(conkey)) IS TRUE,
    ARRAY(SELECT confrelid FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'
        AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))),
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'),
    row_security_active(c.oid), relhasrules, pg_relation_size(c.oid) / current_setting('block_size')::int
FROM pg_class c WHERE oid = $1::oid
"""
CELLS_AT_ONCE = 8000
LONGEST_CELL = SAMPLE_CELL_LENGTH - 100  # leaves room for its hash
LAST_PAGES = 32  # where a row that is appended will be


class Shape(NamedTuple):
    columns: list[str]
    numbers: list[str]  # the columns that are not read as text
    defaulted: list[str]  # those whose default is no constant
    key: list[str]
    key_is_plain: bool  # there is one, and the built-in `=` compares each of its columns with a text
    cascades_from: list[int]
    readable: bool
    row_security: bool
    has_rules: bool
    pages: int


def shape_of(session: Session, relation: Relation) -> Shape:
    return Shape(*session.look_up(SHAPE, relation.oid)[0])


def having_keys(key: Sequence[str], values: Collection[Sequence[Any]]) -> str:
    rows = ", ".join(f"({', '.join(Literal(str(each)).as_string() for each in row)})" for row in values)
    return f"({', '.join(map(quote, key))}) IN ({rows})"


class ChangeFinder:
    """For one table, or for the partitions of one."""

    def __init__(
        self, now: Session, before: Session, xid: str, shape: Shape, parts: Mapping[Relation, Counts]
    ) -> None:
        self._now, self._before, self._shape, self._parts = now, before, shape, parts
        self._own_age = f"age('{xid}'::xid8::xid)"
        self._cells = ", ".join(self._cell(column) for column in shape.columns) or "NULL"
        self._batch = max(CELLS_AT_ONCE // max(len(shape.columns), 8), 1)

    def find(self, new_tally: Callable[[Write], TableTally], hint: str) -> dict[Write, TableTally]:
        """Looks in ever wider places, until it has as many rows as the counters say were written.

        `hint` is a condition that an index can answer. The last search misses nothing, but may find fewer,
        as the counters also count a row's second change and one that was rolled back.
        """
        shapes = {part: shape_of(self._now, part) for part in self._parts}
        expected = [sum(counts.written[place] for counts in self._parts.values()) for place in range(3)]
        only_inserts = expected[0] == sum(expected)
        row_security = any(shape.row_security for shape in shapes.values())
        if unreadable := [part.table for part, shape in shapes.items() if not shape.readable]:
            added = new_tally("insert")
            if added.cause and only_inserts:  # a log: the fingerprint has only its count anyway
                added.count = expected[0]
                return {"insert": added}
            name = quote(*min(unreadable))
            raise Rejected(
                f"It changes {name}, which the role may not SELECT, so Sayso cannot show the rows."
            )
        if not hint and only_inserts:
            hint = f"ctid >= '({max(min(each.pages for each in shapes.values()) - LAST_PAGES, 0)},0)'"
        # A row that another transaction has locked too has a multixact's number in xmax.
        searches = [(hint, hint)] * bool(hint) + [(f"age(xmax) <= {self._own_age}", "true"), ("true", "true")]
        for old_condition, new_condition in searches:
            tallies = {verb: new_tally(verb) for verb in WRITES}
            with self._now.aside(), self._before.aside():
                for session in (self._now, self._before):
                    session.run("SET LOCAL enable_seqscan = off")  # or it may scan the table for each batch
                    if row_security:  # a policy's function may name its tables without their schema
                        session.run("SET LOCAL search_path = pg_catalog, public, pg_temp")
                for part, counts in self._parts.items():
                    self._search(quote(*part.table), counts, old_condition, new_condition, tallies)
            if [tallies[verb].count for verb in WRITES] == expected:
                return tallies
        if row_security:
            raise Rejected(
                "Row security may hide some of the rows that it changes, so Sayso cannot show them."
            )
        return tallies

    def _search(
        self, table: str, counts: Counts, old: str, new: str, tallies: Mapping[Write, TableTally]
    ) -> None:
        successors: defaultdict[int, int] = defaultdict(int)  # by page, a bit for each updated row's version
        if counts.updated or counts.deleted:
            for places in self._places(self._before, table, f"NOT xmax = '0' AND {old}"):
                # currtid2 follows a row to its newest version, even if it has no key or the key has changed.
                moves = self._missing(
                    self._now, table, places, f"currtid2({Literal(table).as_string()}, place)"
                )
                before = self._values(self._before, table, list(moves))
                after = self._values(self._now, table, list(moves.values()) if counts.updated else [])
                for place, successor in moves.items():
                    tallies["update" if successor in after else "delete"].add(
                        before[place], after.get(successor)
                    )
                for page, item in map(_page_and_item, after if counts.inserted else ()):
                    successors[page] |= 1 << item
        if counts.inserted:
            for places in self._places(self._now, table, f"age(xmin) <= {self._own_age} AND {new}"):
                # The age of a row that was frozen long ago can be anything.
                added = [
                    place
                    for place in self._missing(self._before, table, places)
                    for page, item in [_page_and_item(place)]
                    if not successors.get(page, 0) >> item & 1
                ]
                for values in self._values(self._now, table, added).values():
                    tallies["insert"].add(None, values)

    def _places(self, session: Session, table: str, condition: str) -> Iterator[list[str]]:
        session.run(f"DECLARE places NO SCROLL CURSOR FOR SELECT ctid FROM ONLY {table} WHERE {condition}")  # noqa: S608
        while rows := session.run(f"FETCH {self._batch} FROM places"):
            yield [place for (place,) in rows]
        session.run("CLOSE places")

    def _missing(self, session: Session, table: str, places: list[str], also: str = "NULL") -> dict[str, str]:
        """Those of the places at which the session sees no row, each with the value of `also`."""
        seen = f"SELECT ctid FROM ONLY {table} WHERE ctid = ANY($1::tid[])"  # noqa: S608
        query = f"SELECT place, {also} FROM (SELECT unnest($1::tid[]) EXCEPT {seen}) gone (place) ORDER BY 1"  # noqa: S608
        return dict(session.run(query, [_array(places)]))

    def _values(self, session: Session, table: str, places: list[str]) -> dict[str, Sequence[Any]]:
        query = f"SELECT ctid, {self._cells} FROM ONLY {table} WHERE ctid = ANY($1::tid[])"  # noqa: S608
        rows = session.run(query, [_array(places)]) if places else []
        return {row[0]: row[1 : 1 + len(self._shape.columns)] for row in rows}

    def _cell(self, column: str) -> str:
        """A long value stays in the database, and its hash stands for it."""
        if column in self._shape.numbers:
            return quote(column)
        text = f"{quote(column)}::text"
        digest = f"encode(sha256(convert_to({text}, 'UTF8')), 'hex')"
        cut = f"left({text}, {LONGEST_CELL}) || '... (SHA-256 ' || {digest} || ')'"
        return f"CASE WHEN length({text}) > {LONGEST_CELL} THEN {cut} ELSE {text} END"


def _array(places: list[str]) -> str:
    return '{"' + '","'.join(places) + '"}'


def _page_and_item(place: str) -> tuple[int, int]:
    page, item = place.strip("()").split(",")
    return int(page), int(item)
