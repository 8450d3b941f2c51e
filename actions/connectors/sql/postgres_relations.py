"""What a transaction has touched, as its locks and its counters tell."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .database import Rejected
from .names import WRITES, Access, TableName, Verb
from .postgres_functions import USERS_OWN
from .postgres_session import Session

# It reads no relation itself, as the view pg_locks would be one.
LOCKS = """
SELECT relation, mode FROM pg_lock_status() WHERE pid = pg_backend_pid() AND locktype = 'relation'
"""
# Unlike locks, these outlast an error, also one that a function catches.
# Since PostgreSQL 16, a row that goes on a new page fetches no block.
COUNTERS = """
SELECT coalesce(indrelid, oid), sum(pg_stat_get_xact_tuples_inserted(oid))::int8,
    sum(pg_stat_get_xact_tuples_updated(oid))::int8, sum(pg_stat_get_xact_tuples_deleted(oid))::int8,
    sum(pg_stat_get_xact_numscans(oid))::int8, sum(pg_stat_get_xact_blocks_fetched(oid))::int8
FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
WHERE oid >= 16384 AND pg_stat_get_xact_numscans(oid) + pg_stat_get_xact_blocks_fetched(oid)
    + pg_stat_get_xact_tuples_inserted(oid) > 0
GROUP BY 1
"""
# The stored trees are searched, since pg_depend leaves out whatever is built in.
RELATIONS = f"""
SELECT c.oid, nspname, relname, relkind, coalesce(pg_partition_root(c.oid)::oid, c.oid),
    ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid),
    ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid),
    ARRAY(SELECT id[1]::oid FROM regexp_matches(trees, ':relid ([0-9]+)', 'g') id),
    EXISTS (
        SELECT FROM regexp_matches(trees, ':(?:funcid|opfuncid|aggfnoid|winfnoid) ([0-9]+)', 'g') id,
            LATERAL (SELECT * FROM pg_proc WHERE oid = id[1]::oid OFFSET 0) p
        WHERE {USERS_OWN} OR proname ~ '_to_xml|^ts_(stat|rewrite)'
    )
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, concat(
    (SELECT ev_action::text FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1'),
    (SELECT string_agg(polqual::text, '') FROM pg_policy WHERE polrelid = c.oid)
) trees
WHERE c.oid = ANY($1::oid[]) AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
"""  # noqa: S608
READ_LOCKS = {"AccessShareLock", "RowShareLock"}
WRITE_LOCK = "RowExclusiveLock"


class Counts(NamedTuple):
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    scans: int = 0
    blocks: int = 0

    @property
    def written(self) -> tuple[int, int, int]:
        return self.inserted, self.updated, self.deleted


@dataclass(frozen=True, eq=False)
class Relation:
    """A table or a view. Indexes, sequences and a function's temporary tables are none."""

    oid: int
    schema: str
    name: str
    kind: str  # pg_class.relkind
    root: int  # the table of which it is a partition, or itself
    parents: list[int]
    children: list[int]
    sources: list[int]  # what a view selects from
    calls_functions: bool  # in its definition or its row security, such as may touch other tables

    @property
    def table(self) -> TableName:
        return TableName(self.schema, self.name)


class Relations:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.known: dict[int, Relation] = {}
        self._asked: set[int] = set()

    def counters(self, since: Mapping[int, Counts]) -> dict[int, Counts]:
        """By table. They may carry over from an earlier transaction, if a pooler keeps the connection."""
        found = {
            oid: Counts(*(now - then for now, then in zip(values, since.get(oid, Counts()), strict=True)))
            for oid, *values in self._session.look_up(COUNTERS)
        }
        return {each.oid: found[each.oid] for each in self._load(found) if any(found[each.oid])}

    def touched(
        self, counters: Mapping[int, Counts], planned: Collection[Access] = (), *, ran: bool = False
    ) -> set[Access]:
        """`planned` is what the plan writes to. `ran` says that the triggers of a change have run."""
        modes: dict[int, set[str]] = {oid: set() for oid in counters}
        for oid, mode in self._session.look_up(LOCKS):
            modes.setdefault(oid, set()).add(mode)
        writes = set(planned)
        for oid, counts in counters.items():
            table = self.known[oid].table
            writes |= {
                Access(table, verb) for verb, count in zip(WRITES, counts.written, strict=True) if count
            }
        found: set[Access] = set()
        for relation in self._load(modes):
            if _is_system(relation) and ran and not relation.name.startswith("pg_stat"):
                continue  # triggers that keep a history commonly look up their table's columns
            held, scans = modes[relation.oid], counters.get(relation.oid, Counts()).scans
            _check(relation, held)
            holders = (
                self._with_sources(relation) if relation.kind in "vp" and WRITE_LOCK in held else [relation]
            )
            tables = {each.table for each in holders}
            verbs: set[Verb] = {each.verb for each in writes if each.table in tables}
            if not verbs or scans or held & READ_LOCKS:
                verbs.add("read")  # which is all that a cascade or a trigger does if it changes no row
            # A materialized view holds the data of its sources, though reading it takes no lock on them.
            for source in self._with_sources(relation) if relation.kind == "m" else [relation]:
                _check(source, set())
                found |= {Access(each.table, verb) for each in self._with_ancestors(source) for verb in verbs}
        return found

    def sources(self, views: Iterable[int]) -> dict[int, list[TableName]]:
        return {view.oid: [each.table for each in self._with_sources(view)[1:]] for view in self._load(views)}

    def _with_ancestors(self, relation: Relation) -> list[Relation]:
        """The rows of a partition, or of a table that inherits, are also its parents' rows."""
        return [relation, *(each for up in self._load(relation.parents) for each in self._with_ancestors(up))]

    def _with_sources(self, relation: Relation) -> list[Relation]:
        found, seen = [relation], {relation.oid}
        for each in found:
            new = {*each.sources, *each.children} - seen
            seen |= new
            found += self._load(new)
        return found

    def _load(self, oids: Iterable[int]) -> list[Relation]:
        oids = sorted(oids)
        if missing := set(oids) - self._asked:
            self._asked |= missing
            self.known |= {row[0]: Relation(*row) for row in self._session.look_up(RELATIONS, list(missing))}
        return [self.known[oid] for oid in oids if oid in self.known]


def _is_system(relation: Relation) -> bool:
    """An extension's statistics, such as pg_stat_statements, may stand in any schema."""
    in_catalog = relation.schema.startswith("pg_") or relation.schema == "information_schema"
    return in_catalog or relation.name.startswith("pg_stat")


def _check(relation: Relation, modes: set[str]) -> None:
    if _is_system(relation):
        raise Rejected("It reads PostgreSQL's catalog or statistics, which speak of every table.")
    if relation.kind == "f" and WRITE_LOCK in modes:
        raise Rejected("It changes a foreign table, whose rows Sayso can neither show nor take back.")
    if "AccessExclusiveLock" in modes:
        raise Rejected("A trigger or function empties or alters a table, which Sayso cannot show as rows.")
