"""PostgreSQL: what a statement reaches, running it, and whether a transaction has committed."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from functools import partial
from typing import Any

from django.conf import settings
from psycopg import errors, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.numeric import Int4

from actions.connectors.protocol import Health, Target

from .database import Database, Rejected, Statement, TableDescription, Unavailable
from .names import DEFAULT_SCHEMAS, VERBS, WRITES, Access, TableName, Write, quote
from .postgres_changes import ChangeFinder, Shape, having_keys, shape_of
from .postgres_functions import check_calls
from .postgres_relations import Counts, Relation, Relations
from .postgres_session import Session, url_parts
from .rows import MAX_CELL_BYTES, MAX_ROWS, Rows
from .tally import Cause, TableTally, Tally

OWN_DATABASE = "is Sayso's own database, where an agent could approve its own actions"
# By its tables, so that no other host name, role or schema hides it.
START = """
SELECT count(DISTINCT relname) = 2 AS is_sayso, current_setting('track_counts')::bool AS counts,
    EXISTS (SELECT FROM pg_foreign_table) AS has_foreign_tables
FROM pg_class WHERE relname IN ('actions_action', 'intents_session')
"""
START_CHANGE = """
SELECT pg_catalog.pg_export_snapshot(), pg_catalog.pg_current_xact_id(),
    CASE pg_catalog.current_setting('synchronous_commit')
        WHEN 'off' THEN pg_catalog.set_config('synchronous_commit', 'local', true) END
"""
# `history` differs on another cluster and after a failover, and `life` after any restart.
SERVER = """
SELECT left(md5(system_identifier || left(pg_walfile_name(pg_current_wal_lsn()), 8)), 12) AS history,
    left(md5(concat(pg_postmaster_start_time(), pg_last_wal_replay_lsn())), 12) AS life,
    pg_current_wal_insert_lsn() - '0/0' AS written, pg_last_wal_replay_lsn() - '0/0' AS recovered
FROM pg_control_system()
"""
TABLES = """
SELECT c.oid, nspname, relname, relkind IN ('v', 'm'),
    ARRAY(SELECT ARRAY[attname::text, format_type(atttypid, atttypmod)] FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            AND has_column_privilege(c.oid, attnum, 'SELECT, INSERT, UPDATE') ORDER BY attnum),
    ARRAY(SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY key (number, place),
        pg_attribute WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number
        ORDER BY place),
    ARRAY[has_any_column_privilege(c.oid, 'SELECT'), has_any_column_privilege(c.oid, 'INSERT'),
        has_any_column_privilege(c.oid, 'UPDATE'), has_table_privilege(c.oid, 'DELETE')]
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND has_schema_privilege(n.oid, 'USAGE')
    AND nspname !~ '^(pg_|information_schema$)' AND relname !~ '^pg_stat'
ORDER BY 1, 2
"""
POWERS = """
SELECT DISTINCT power FROM pg_roles, unnest(ARRAY[
    CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
    CASE WHEN rolreplication THEN 'REPLICATION' END, CASE WHEN rolbypassrls THEN 'BYPASSRLS' END,
    substring(rolname FROM '^pg_.*_(?:server_files|server_program|all_data)$')
]) power
WHERE pg_has_role(oid, 'MEMBER') AND power IS NOT NULL ORDER BY 1
"""
IS_ARRAY = "SELECT typcategory = 'A' FROM pg_type WHERE oid = $1::oid"
MAX_HINTED_ROWS = 200
AssignedByVerb = dict[Write, dict[str, bool]]
FAULTS_OF_THE_TEXT = ("0A", "22", "3F", "42")  # the classes of SQLSTATE for syntax, names and constants


def check_url(url: str) -> None:
    parts, own = url_parts(url), settings.DATABASES["default"]
    place = parts["host"], str(parts.get("port") or 5432), parts["dbname"]
    if place == (own.get("HOST"), str(own.get("PORT") or 5432), own["NAME"]):
        raise ValueError(f"it {OWN_DATABASE}")


class Postgres(Database):
    default_schema = DEFAULT_SCHEMAS["postgres"]

    def __init__(self, target: Target, *, writes: bool) -> None:
        self._session = Session(target, time.monotonic() + target.timeout, writes=writes)
        self._relations = Relations(self._session)
        self._reached: set[Access] = set()
        self._planned: set[Access] = set()  # what the statement itself writes, also through views and rules
        self._alias = ""  # of its target
        self._columns: list[str] = []
        self._values: list[Any] = []  # of its parameters
        self._counters_at_start: dict[int, Counts] = {}
        try:
            is_sayso, self._keeps_counts, has_foreign_tables = self._session.look_up(START)[0]
            self._triggers_may_read_unseen = writes and has_foreign_tables
            if is_sayso:
                raise Rejected(f"{target.name} {OWN_DATABASE}.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._session.close()

    def reach(self, statement: Statement) -> set[Access]:
        if not self._keeps_counts:
            raise Rejected("Sayso cannot tell what it would touch: an admin must turn track_counts on.")
        # Parsing and planning already call some functions, so those are checked first.
        self.needs_rehearsal = check_calls(self._session, statement)
        self._counters_at_start = self._relations.counters({})
        with self._accounting_for_errors():
            self._columns = self._prepare(statement)
        self._note_reach()
        with self._accounting_for_errors():
            options = "VERBOSE, FORMAT JSON" if statement.target else "COSTS OFF"
            plan = self._session.run(f"EXPLAIN ({options}) {statement.text}", self._values)
        if statement.target:
            try:
                json.loads(plan[0][0], object_hook=self._note_writes)
            except RecursionError:
                raise Rejected("Its plan is nested too deeply. Split the statement.") from None
        self._note_reach()  # now with partitions, and the verbs
        return self._reached

    def query(self, statement: Statement, rows: Rows) -> set[Access]:
        with self._accounting_for_errors():
            found = self._returned(statement.text, len(self._columns))
        touched = self._reached | self._relations.touched(self._counters())
        self._collect(found, rows, touched)
        return touched

    def change(self, statement: Statement, tally: Tally, rows: Rows) -> set[Access]:
        self._snapshot, self._xid, _ = self._session.run(START_CHANGE)[0]
        target = next(each for each in self._relations.known.values() if each.table == statement.target)
        shape = shape_of(self._session, target)
        text, key = self._returning_key(statement, target, shape)
        with self._accounting_for_errors():
            if key or statement.returning:
                found = self._returned(text, len(self._columns) + len(key))
            else:
                found = self._session.run(text, self._values)
            self._session.run("SET CONSTRAINTS ALL IMMEDIATE")
        counters = self._counters()
        touched = self._reached | self._relations.touched(counters, self._planned, ran=True)
        if statement.returning:
            self._collect(found, rows, touched)
        keys = [row[-len(key) :] for row in found if key and row[0]]
        hint = having_keys(key, keys) if 0 < len(keys) <= MAX_HINTED_ROWS else ""
        assigned = {verb: statement.assigned.of_rows(verb, shape.columns, shape.defaulted) for verb in WRITES}
        try:
            self._tally(tally, counters, assigned, {target.root: hint})
        except Rejected as refusal:
            refusal.touched = touched
            raise
        return touched

    def receipt(self) -> str:
        history, life, written, _ = self._session.look_up(SERVER)[0]
        return f"{self._xid}/{history}/{life}/{written}"

    def commit(self) -> None:
        try:
            self._session.run("COMMIT")
        except Rejected as error:  # constraints have been checked, so it is a fault of the server's
            raise Unavailable(str(error)) from None

    def committed(self, receipt: str) -> bool | None:
        """A crash can lose all trace of a transaction, and another then gets its id."""
        xid, history, life, written = receipt.split("/")
        with suppress(Rejected):  # by a standby, or for an id that this server has not given out yet
            history_now, life_now, _, recovered = self._session.look_up(SERVER)[0]
            if history_now != history:
                return None
            restarted = life_now != life
            if restarted and recovered and int(recovered) <= int(written):
                return False  # the log ended before the place where the commit would be
            while (status := self._status(xid)) == "in progress" and self._session.time_left > 0.5:
                time.sleep(0.05)
            if status == "aborted":
                return False
            if status == "committed" and (recovered or not restarted):
                return True
        return None

    def tables(self) -> list[TableDescription]:
        found = self._session.look_up(TABLES)
        sources = self._relations.sources(oid for oid, _, _, is_view, *_ in found if is_view)
        return [
            TableDescription(
                TableName(schema, name),
                "view" if is_view else "table",
                [(column, type_name) for column, type_name in columns],
                key,
                [verb for verb, granted in zip(VERBS, grants, strict=True) if granted],
                sources.get(oid, ()),
            )
            for oid, schema, name, is_view, columns, key, grants in found
            if any(grants)
        ]

    def health(self) -> Health:
        info = self._session.connection.info
        text = f"PostgreSQL {info.server_version // 10000} answers to the role {info.user}"
        powers = [power for (power,) in self._session.look_up(POWERS)]
        if not self._keeps_counts:
            return Health("FAIL", f"{text}, but track_counts is off, so no statement can be judged")
        if powers:
            which = "is a superuser" if "SUPERUSER" in powers else f"has {', '.join(powers)}"
            return Health("note", f"{text}, which {which}. Use a role with only the grants that agents need")
        return Health("ok", text)

    def _status(self, xid: str) -> Any:
        return self._session.look_up("SELECT pg_xact_status($1::xid8)", xid)[0][0]

    def _prepare(self, statement: Statement) -> list[str]:
        """Gives the names of its columns. It runs nothing, and refuses a text with two statements."""
        self._values = [_value(each) for each in statement.params]
        connection, transformer = self._session.connection, Transformer(self._session.connection)
        with self._session.translating_errors():
            transformer.dump_sequence(self._values, [PyFormat.AUTO] * len(self._values))
            result = connection.pgconn.prepare(b"", statement.text.encode(), transformer.types)
            if result.status == pq.ExecStatus.COMMAND_OK:
                result = connection.pgconn.describe_prepared(b"")
            if result.status != pq.ExecStatus.COMMAND_OK:
                state = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"08006").decode()
                cause = (result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or b"").decode()
                # Only a function, such as a domain's check, can have read a row. Its error has a context.
                if state.startswith(FAULTS_OF_THE_TEXT) and not result.error_field(
                    pq.DiagnosticField.CONTEXT
                ):
                    raise Rejected(f"PostgreSQL refused it: {cause[:500]}.")
                raise errors.lookup(state)(cause)
        for place, value in enumerate(statement.params):
            if isinstance(value, list) and self._session.look_up(IS_ARRAY, result.param_type(place))[0][0]:
                self._values[place] = _array(value)
        return [(result.fname(place) or b"").decode() for place in range(result.nfields)]

    def _note_reach(self) -> None:
        self._reached = self._relations.touched({}, self._planned)
        self.needs_rehearsal |= any(each.calls_functions for each in self._relations.known.values())

    def _note_writes(self, node: dict[str, Any]) -> dict[str, Any]:
        if node.get("Node Type") == "ModifyTable":
            self._alias = node["Alias"]
            verbs: list[Write] = [node["Operation"].lower()]
            if node.get("Conflict Resolution") == "UPDATE":
                verbs.append("update")
            for each in [node, *node.get("Target Tables", ())]:
                table = TableName(each["Schema"], each["Relation Name"])
                self._planned |= {Access(table, verb) for verb in verbs}
        return node

    def _counters(self) -> dict[int, Counts]:
        return self._relations.counters(self._counters_at_start)

    @contextmanager
    def _accounting_for_errors(self) -> Iterator[None]:
        """Says in a Rejected what the statement had touched."""
        self._session.run("SAVEPOINT statement")
        try:
            yield
        except Rejected as refusal:
            self._session.run("ROLLBACK TO statement")
            refusal.touched = self._reached | self._relations.touched(self._counters(), self._planned)
            if self.needs_rehearsal or self._triggers_may_read_unseen:
                refusal.detail = ""  # no counter tells of a read of the catalog or of a foreign table
            raise
        self._session.run("RELEASE statement")

    def _returned(self, text: str, width: int) -> list[Any]:
        """Its first rows, each after a flag. Past a total size, that is false and the values are null."""
        names = [f"c{place}" for place in range(width)]
        size = (
            "pg_catalog.sum(pg_catalog.octet_length(pg_catalog.concat(head))) OVER (ROWS UNBOUNDED PRECEDING)"
        )
        capped = f"""
            WITH statement {f"({', '.join(names)})" if names else ""} AS ({text}\n)
            SELECT {", ".join(["fits", *(f"CASE WHEN fits THEN {name} END" for name in names)])} FROM (
                SELECT *, {size} <= {MAX_CELL_BYTES} AS fits
                FROM (SELECT * FROM statement LIMIT {MAX_ROWS + 1}) head
            ) sized
        """  # noqa: S608
        return self._session.run(capped, self._values)

    def _collect(self, found: list[Any], rows: Rows, touched: set[Access]) -> None:
        rows.columns = self._columns
        for fits, *values in found:
            if not fits:
                limit = MAX_CELL_BYTES // 2**20
                raise Rejected(f"A row is too long, at {limit} MiB. Select shorter values.", touched=touched)
            if not rows.add(values[: len(self._columns)]):
                break

    def _returning_key(self, statement: Statement, target: Relation, shape: Shape) -> tuple[str, list[str]]:
        """The statement, made to return its rows' key too if that alters nothing else. It spares a scan."""
        if not shape.key_is_plain or not shape.readable or shape.row_security or shape.has_rules:
            return statement.text, []
        if any(each.table == target.table for each in self._planned):
            key = ", ".join(quote(self._alias, column) for column in shape.key)
            return f"{statement.text}\n{',' if statement.returning else 'RETURNING'} {key}", shape.key
        return statement.text, []

    def _tally(
        self, tally: Tally, counters: dict[int, Counts], assigned: AssignedByVerb, hints: dict[int, str]
    ) -> None:
        known = self._relations.known
        changed: defaultdict[int, dict[Relation, Counts]] = defaultdict(dict)
        for oid, counts in counters.items():
            if any(counts.written):
                changed[known[oid].root][known[oid]] = counts
        if not changed:
            return
        now, planned = self._session, {each.table for each in self._planned}
        with closing(Session(now.target, now.deadline, writes=False, snapshot=self._snapshot)) as before:
            for root, parts in changed.items():
                shape = shape_of(now, known[root])
                cause: Cause = "trigger"
                if planned & {known[root].table, *(part.table for part in parts)}:
                    cause = ""
                elif changed.keys() & shape.cascades_from:
                    cause = "cascade"
                new_tally = partial(_new_tally, shape, assigned, cause)
                finder = ChangeFinder(now, before, self._xid, shape, parts)
                for verb, part in finder.find(new_tally, hints.get(root, "")).items():
                    tally.include(known[root].table, verb, part)


def _new_tally(shape: Shape, assigned: AssignedByVerb, cause: Cause, verb: Write) -> TableTally:
    cause = "trigger" if cause and verb == "insert" else cause
    return TableTally(shape.columns, shape.key, {} if cause else assigned[verb], cause)


def _array(value: Any) -> str:
    """A list as PostgreSQL writes an array, whatever the type of its elements is."""
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    if value is None:
        return "NULL"
    text = value if isinstance(value, str) else json.dumps(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _value(value: Any) -> Any:
    """Typed as the same value would be if it stood in the text."""
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, float):
        return Decimal(repr(value))
    return Int4(value) if type(value) is int and abs(value) < 2**31 else value
