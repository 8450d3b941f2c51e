"""What keeps a waiting card from being approved. The check at execution would only deny it."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from actions.models import Action
from actions.states import State
from audit.canonical import canonical
from intents import catalog
from intents.engine.reasons import Code, Denied
from intents.models import Halt, Session


@dataclass(frozen=True)
class Obstacle:
    """In a reviewer's words."""

    code: str
    cause: str
    advice: str


SUSPENDED = Obstacle("session_suspended", "Its session is suspended.", "Resume the session first.")
REDEFINED = Obstacle(
    Code.DEFINITION_CHANGED,
    "This can no longer run: its operation or connection was edited or deleted after the agent asked.",
    "Reject it, with a comment if the agent should ask again.",
)


def find(actions: Iterable[Action]) -> dict[int, Obstacle]:
    """By the action's key. It reads no action's definition, which an inbox leaves in the database."""
    waiting = [action for action in actions if action.state == State.VALIDATED]
    if not waiting:
        return {}
    current, halts = still_as_defined(waiting), _halts()
    found = {}
    for action in waiting:
        if action.pk not in current:
            found[action.pk] = REDEFINED
        elif halted := _halted(halts, action.agent, "approved"):
            found[action.pk] = halted
        elif action.session.state == Session.State.SUSPENDED:
            found[action.pk] = SUSPENDED
    return found


def find_for_sessions(sessions: Iterable[Session]) -> dict[UUID, Obstacle | None]:
    steps: dict[str, str] = {Session.State.PENDING: "approved", Session.State.SUSPENDED: "resumed"}
    waiting = [session for session in sessions if session.state in steps]
    halts = _halts() if waiting else {}
    return {session.pk: _halted(halts, session.agent, steps[session.state]) for session in waiting}


def _halts() -> dict[str, Halt]:
    return {halt.agent: halt for halt in Halt.objects.all()}


def _halted(halts: dict[str, Halt], agent: str, step: str) -> Obstacle | None:
    if not (halt := halts.get(agent) or halts.get("")):
        return None
    why = f": {halt.reason.rstrip('.')}" if halt.reason else ""
    advice = f"This can be {step} once the halt is lifted."
    return Obstacle(Code.HALTED, f"An admin has halted {halt}{why}.", advice)


def still_as_defined(actions: list[Action]) -> set[int]:
    same = Q(pk__in=[])
    for operation, connection in {(action.operation, action.connection) for action in actions}:
        try:
            # For a built-in operation, the connection's name is also a resource that picks it.
            definition = catalog.definition_of(operation, connection)
        except Denied:  # the operation is gone, or it is an observed agent's own tool
            definition = catalog.UNDEFINED
        same |= Q(operation=operation, definition_text=canonical(definition.entries))
    return set(Action.objects.filter(same, pk__in=[each.pk for each in actions]).values_list("pk", flat=True))
