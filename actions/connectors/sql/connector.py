"""A PostgreSQL or SQLite database, which agents query and change one statement at a time."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from actions.connectors import targets
from actions.connectors.base import Connector
from actions.connectors.previews import Sentence, Verbatim, Wording
from actions.connectors.protocol import Health, Inspection, Job, Outcome, Refused, Succeeded, Unreached
from intents.connection_types import checking
from intents.engine import resources
from intents.engine.definitions import ConnectionDefinition, Definition, EntryFields, OperationDefinition

from . import dialects, jobs, operations
from .database import Rejected, Unavailable
from .names import SQLITE, no_table, resources_of

FUNCTION_NAME = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*)?")


class SqlConnector(Connector):
    type = "sql"
    article = "an"
    connection_keys = ("functions",)
    wording = Wording("database", "statement", open_arguments={"sql": "any statement on the same tables"})

    def operations_of(self, connection: ConnectionDefinition) -> list[EntryFields]:
        return operations.entries(connection.name, dialects.dialect_of(connection.url))

    def resolve_paths(self, connection: ConnectionDefinition, folder: Path) -> ConnectionDefinition:
        path = connection.url.removeprefix(SQLITE)
        if path in (connection.url, "") or "\0" in path:
            return connection
        return replace(connection, url=f"{SQLITE}{(folder / Path(path).expanduser()).resolve()}")

    def clean_connection(self, connection: ConnectionDefinition) -> ConnectionDefinition:
        with checking("url"):
            dialects.check_url(connection.url)
        with checking("credential"):
            if connection.credential and dialects.dialect_of(connection.url) == "sqlite":
                raise ValueError("an SQLite file has no password")
        with checking("functions"):
            for name in connection.functions:
                if not FUNCTION_NAME.fullmatch(name):
                    raise ValueError(f"{name!r} is not a function's name, such as tax or billing.tax")
        return connection

    def clean_operation(self, operation: OperationDefinition) -> OperationDefinition:
        with checking("connection"):
            name = operation.connection
            raise ValueError(f"an sql connection offers only {name}_query, {name}_change and {name}_tables")

    def resources(
        self, definition: Definition, arguments: dict[str, Any], claimed: str | None
    ) -> tuple[str, ...]:
        """The tables that the statement names. `inspect` finds those that it reaches through them."""
        connection = definition.connection or ConnectionDefinition()
        if not definition.operation.inspected:
            return (no_table(connection.name),)
        statement = jobs.statement_of(definition.operation, arguments, connection.url, connection.functions)
        return resources.checked(resources_of(connection.name, statement.named))

    def evidence(self, operation: OperationDefinition, *, action_id: str, key: str, receipt: str) -> Sentence:
        transaction = receipt.partition(" ")[0].partition("/")[0]
        if transaction.isdigit():
            return "The rows that the statement changes, by the transaction ", Verbatim(transaction)
        return ("The rows that the statement changes",)

    def inspect(self, job: Job) -> Inspection | Unreached:
        return jobs.inspect(job)

    def run(self, job: Job) -> Outcome:
        return jobs.run(job)

    def prove(self, job: Job) -> Succeeded | Refused | None:
        return jobs.prove(job) if job.operation.writes and job.receipt else None

    def health(self, connection: ConnectionDefinition) -> Health:
        if unset := targets.unset_credentials(connection):
            return Health("note", f"not tried, as this shell does not have {' and '.join(unset)}")
        try:
            with dialects.opened(targets.target_of(connection), writes=False) as database:
                return database.health()
        except (Rejected, Unavailable) as error:
            return Health("FAIL", str(error))
