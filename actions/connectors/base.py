"""A connector holds everything that Sayso knows about one type of connection.

It never touches Sayso's database. One instance serves every thread of a process.
`docs/adding-a-connector.md` has an example.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, TextIO

from django.core.exceptions import ImproperlyConfigured

from intents import connection_types
from intents.connection_types import ConnectionType
from intents.engine import resources
from intents.engine.definitions import ConnectionDefinition, Definition, OperationDefinition
from intents.engine.reasons import Code, Denied, Reason

from . import result_filter, results
from .previews import AgentText, Preview, Request, Sentence, Wording
from .protocol import Health, Inspection, Job, Outcome, Refused, Succeeded, Target, Tool, Unreached


class Connector(ConnectionType, ABC):
    wording: ClassVar[Wording] = Wording()
    imports_tools: ClassVar[bool] = False  # whether `sayso import-tools` may call `list_tools`
    max_result_bytes: ClassVar[int] = results.MAX_BYTES  # as JSON; a longer result is cut

    # The web process calls these, so they must do no I/O.

    def resources(
        self, definition: Definition, arguments: dict[str, Any], claimed: str | None
    ) -> tuple[str, ...]:
        """Every resource that the arguments touch, at least one. They fit the schema. May raise Denied.

        `claimed` is the envelope's `resource`. The action is denied unless that is among those given.
        """
        operation = definition.operation
        return resources.derive(operation.resource or [operation.name], arguments)

    def needs_check(self, operation: OperationDefinition) -> bool:
        """Whether a worker must call `check` before the action gets a card or is approved."""
        return False

    def side_effect(self, definition: Definition) -> str:
        """The card's first sentence, in which {placeholders} stand for arguments."""
        return definition.operation.side_effect

    def preview(self, definition: Definition, arguments: dict[str, Any]) -> Preview | None:
        """What the action would do, for its card. The arguments of a denied action may be anything."""
        return None

    def request(
        self, definition: Definition, arguments: dict[str, Any], *, key: str, base_revision: str | None
    ) -> Request | None:
        """Exactly what `run` sends, with credentials by name only. `resources` has taken the arguments."""
        return None

    def evidence(self, operation: OperationDefinition, *, action_id: str, key: str, receipt: str) -> Sentence:
        """What a person should look for at the target when the outcome is unknown."""
        return "The action ", AgentText(action_id)

    # Workers call these. Each must return within the target's timeout.

    def keeps_state(self, connection: ConnectionDefinition) -> bool:
        """Whether `run` keeps an upstream open for each session. One worker then gets all of its calls."""
        return False

    def check(self, job: Job) -> Refused | Unreached | None:
        """Why the action would not go through, if the target shows that. It must have no effect."""
        return None

    def inspect(self, job: Job) -> Inspection | Refused | Unreached:
        """For an operation that is `inspected`, before its verdict. It must have no effect."""
        return Inspection(job.resources)

    def current_revision(self, target: Target) -> str | None:
        """Asked while cards of a revisioned, built-in operation wait. Those with another base go stale."""
        return None

    def stale_message(self, job: Job, revision: str) -> str:
        """Tells the agent that the target has moved on to `revision`."""
        return f"{job.target.name} is now at {revision}. Read it again and submit a new action."

    @abstractmethod
    def run(self, job: Job) -> Outcome:
        """One attempt. A write calls `job.record_receipt` just before the step that has the effect."""

    def filter_result(self, operation: OperationDefinition, result: Any) -> Any:
        """What is stored of a result of `run`, for an operation that has a `result` filter."""
        try:
            return result_filter.applied(operation.result, result)
        except result_filter.Misfit:
            return {"withheld": result_filter.WITHHELD}

    def failure_kind(self, outcome: Outcome) -> Literal["missing", "busy", ""]:
        """For a read that gave no fact: whether the thing is not there, or the target asks for time."""
        return ""

    def prove(self, job: Job) -> Succeeded | Refused | None:
        """What became of the attempt that left `job.receipt`, if the target shows it beyond doubt."""
        return None

    # Commands call these.

    def health(self, connection: ConnectionDefinition) -> Health:
        """For `sayso doctor`. It must have no effect. An OSError or a ValueError counts as a failure."""
        return Health("note", "not tried, as its connector has no health check")

    def list_tools(self, target: Target, stderr: TextIO) -> list[Tool] | Unreached:
        """The operations that the target offers. `stderr` takes what a child process writes there."""
        return []


class NoConnector(Connector):
    """For an operation that the caller runs. It has the defaults, and Sayso can run nothing with it."""

    def run(self, job: Job) -> Outcome:
        return Refused(Reason(Code.UNKNOWN_OPERATION, "Sayso does not run this operation."))


class MissingConnector(Connector):
    """For a stored connection whose type is not in CONNECTORS. It refuses everything."""

    def __init__(self, missing: str) -> None:
        message = (
            f"No connector of the type {missing} is installed. An admin must add it to SAYSO_CONNECTORS."
        )
        self.reason = Reason(Code.UNKNOWN_OPERATION, message)

    def resources(
        self, definition: Definition, arguments: dict[str, Any], claimed: str | None
    ) -> tuple[str, ...]:
        raise Denied(self.reason.code, self.reason.message)

    def check(self, job: Job) -> Refused:
        return Refused(self.reason)

    def run(self, job: Job) -> Refused:
        return Refused(self.reason)

    def health(self, connection: ConnectionDefinition) -> Health:
        return Health("FAIL", self.reason.message)


def connector_for(definition: Definition) -> Connector:
    if definition.connection is None:
        return NoConnector()
    return connector_of_type(connection_types.type_of(definition))


def connector_of_type(name: str) -> Connector:
    found = connection_types.installed().get(name) or MissingConnector(name)
    if not isinstance(found, Connector):
        raise ImproperlyConfigured(f"The connector of the type {name} is not a subclass of Connector.")
    return found


def installed_connectors() -> list[Connector]:
    return [connector_of_type(name) for name in connection_types.installed()]
