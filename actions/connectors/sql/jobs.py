"""What a worker does with a statement: finds what it reaches, rehearses it, runs it and proves it."""

import json
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from actions.connectors.protocol import Inspection, Job, Outcome, Refused, Succeeded, Uncertain, Unreached
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Denied, Reason

from .database import Database, Rejected, Statement, TableDescription, Unavailable
from .dialects import dialect_of, opened
from .names import Access, Verb, resources_of, with_reads
from .rows import Rows
from .tally import Tally

MAX_RECEIPT = 200
INSPECTION_ATTEMPTS = 3
OTHER_TABLES = Reason(
    Code.STALE_REVISION, "The statement now reaches other tables than were judged. Submit a new action."
)
OTHER_ROWS = Reason(
    Code.STALE_REVISION,
    "The rows have changed since the preview, so nothing was committed. Look again and submit a new action. "
    "If that is stale too, a new value may differ in each run: put any clock in the assignment itself.",
)


def statement_of(
    operation: OperationDefinition, arguments: dict[str, Any], url: str, functions: Collection[str]
) -> Statement:
    from .statements import parse  # every command loads the connectors, and sqlglot is slow to load

    statement = parse(arguments["sql"], arguments.get("params") or [], dialect_of(url), functions)
    if operation.writes and statement.verb == "read":
        raise Denied(Code.INVALID_ARGUMENTS, f"Send a SELECT to {operation.connection}_query.")
    if not operation.writes and statement.verb != "read":
        message = f"A query cannot change anything. Send the {statement.verb.upper()} to "
        raise Denied(Code.INVALID_ARGUMENTS, f"{message}{operation.connection}_change.")
    return statement


def inspect(job: Job) -> Inspection | Unreached:
    """A conflict with another transaction may pass, so it is tried again while most of the time is left."""
    deadline, timeout = time.monotonic() + job.target.timeout, job.target.timeout
    for _ in range(INSPECTION_ATTEMPTS):
        try:
            return _inspect(replace(job, target=replace(job.target, timeout=timeout)))
        except Unavailable as error:
            failure = Unreached(str(error))
        if (timeout := deadline - time.monotonic()) < job.target.timeout * 0.9:
            break
    return failure


def _inspect(job: Job) -> Inspection:
    touched: set[Access] = set()
    try:
        statement = _statement(job)
        touched |= statement.named
        with opened(job.target, writes=job.operation.writes) as database:
            touched |= database.reach(statement)
            # Before it runs, so that neither an error nor the time that it takes tells of a closed table.
            if not all(job.could_use(job.operation.name, each) for each in _resources(job, touched)):
                return Inspection(_resources(job, touched))
            if not job.operation.writes:
                touched |= database.query(statement, Rows()) if database.needs_rehearsal else set()
                return Inspection(_resources(job, touched))
            tally = Tally(database.default_schema)
            touched |= database.change(statement, tally, Rows())
    except Denied as denial:
        return Inspection(job.resources, fault=denial.reason)
    except Rejected as error:
        return Inspection(
            _resources(job, touched | (error.touched or set())),
            fault=Reason(Code.TARGET_REFUSED, str(error)),
            detail="" if error.touched is None else error.detail,
        )
    return Inspection(
        _resources(job, touched), {"preview": tally.counts()}, tally.changes(), tally.fingerprint()
    )


def run(job: Job) -> Outcome:
    if job.operation.writes and job.receipt:
        try:
            proof = _proof(job)
        except Unavailable as error:  # it may be restarting, and can tell once it is back
            return Refused(Reason(Code.UNREACHABLE, str(error)), retry_after=1)
        if not isinstance(proof, Refused):
            return proof or Uncertain("The database cannot tell whether that attempt committed.")
    try:
        with opened(job.target, writes=job.operation.writes) as database:
            if not job.operation.inspected:
                return Succeeded({"tables": _usable_tables(job, database)})
            statement = _statement(job)
            _check_judged(job, statement.named | database.reach(statement))
            if job.operation.writes:
                return _change(job, database, statement)
            rows = Rows()
            _check_judged(job, database.query(statement, rows))
            return Succeeded(rows.result())
    except Unavailable as error:
        return Unreached(str(error))
    except Denied as denial:
        return Refused(denial.reason, conclusive=True)
    except Rejected as error:
        return Refused(_reason_of(job, error), conclusive=True)


def _change(job: Job, database: Database, statement: Statement) -> Outcome:
    tally, rows = Tally(database.default_schema), Rows()
    _check_judged(job, database.change(statement, tally, rows))
    if tally.fingerprint() != job.fingerprint:
        return Refused(OTHER_ROWS, conclusive=True)
    counts = tally.counts()
    if not job.record_receipt(_receipt(database.receipt(), counts)):
        return Unreached("This attempt lost its lease, so it did not commit.")
    try:
        database.commit()
    except Unavailable as error:
        return Uncertain(str(error))
    return Succeeded(counts | ({"returning": rows.result()} if statement.returning else {}))


def _receipt(transaction: str, counts: dict[str, Any]) -> str:
    """With as much of the result as fits, for `prove` to give."""
    receipt = f"{transaction} {json.dumps(counts, separators=(',', ':'))}"
    return receipt if len(receipt) <= MAX_RECEIPT else f"{transaction} {json.dumps({'rows': counts['rows']})}"


def prove(job: Job) -> Succeeded | Refused | None:
    try:
        return _proof(job)
    except Unavailable:
        return None


def _proof(job: Job) -> Succeeded | Refused | None:
    transaction, _, counts = job.receipt.partition(" ")
    try:
        with opened(job.target, writes=False) as database:
            committed = database.committed(transaction)
    except Rejected:
        return None
    if committed is None:
        return None
    if committed:
        return Succeeded(json.loads(counts))
    return Refused(Reason(Code.UNREACHABLE, "The database shows that it was not committed."), conclusive=True)


def _statement(job: Job) -> Statement:
    return statement_of(job.operation, job.arguments, job.target.url, job.target.functions)


def _resources(job: Job, accesses: Iterable[Access]) -> tuple[str, ...]:
    return resources_of(job.target.name, with_reads(accesses))


def _is_judged(job: Job, accesses: Collection[Access]) -> bool:
    """An admin wrote the statement of a look-up, and the agent never sees its result."""
    return job.is_look_up or not accesses or set(_resources(job, accesses)) <= set(job.resources)


def _check_judged(job: Job, accesses: Collection[Access]) -> None:
    if not _is_judged(job, accesses):
        raise Denied(OTHER_TABLES.code, OTHER_TABLES.message)


def _reason_of(job: Job, error: Rejected) -> Reason:
    if not _is_judged(job, error.touched or ()):
        return OTHER_TABLES
    detail = "" if error.touched is None else error.detail[:2000]
    return Reason(Code.TARGET_REFUSED, f"{error} {detail}".strip())


def _usable_tables(job: Job, database: Database) -> list[dict[str, Any]]:
    def could(verb: Verb, described: TableDescription) -> bool:
        operation = f"{job.target.name}_{'query' if verb == 'read' else 'change'}"
        accesses = [Access(described.table, verb), *(Access(table, "read") for table in described.sources)]
        return all(job.could_use(operation, resource) for resource in _resources(job, accesses))

    found = []
    for each in sorted(database.tables(), key=lambda each: each.table):
        verbs = [verb for verb in each.verbs if could(verb, each)]
        if verbs:
            columns = [{"name": name, "type": kind} for name, kind in each.columns]
            found.append(
                {"schema": each.table.schema, "name": each.table.name, "kind": each.kind}
                | {"verbs": verbs, "columns": columns, "key": list(each.key)}
            )
    return found
