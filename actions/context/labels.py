"""Labels say what kind of content a session has read."""

from actions.models import Action
from actions.states import State
from audit.kinds import Kind
from audit.record import SAYSO, record
from intents.engine.reasons import Code


def add_to_session(action: Action, before: str, **_: object) -> None:
    """Labels the session for good, in the transaction that lets the agent see a result of any kind.

    That is when a worker's attempt ends, or when the target refuses a preview, as it may quote its data.
    A host that runs the tool itself sees its result after the claim.
    """
    is_refused_preview = action.reason_code == Code.TARGET_REFUSED and action.definition.operation.inspected
    if (before if action.connection else action.state) != State.EXECUTING and not is_refused_preview:
        return
    session = action.session
    if new := sorted(action.definition.labels - session.labels.keys()):
        session.labels |= dict.fromkeys(new, action.updated_at.isoformat())
        session.save(update_fields=["labels"])
        record(Kind.SESSION_LABELLED, SAYSO, session.subject, labels=new, by=action.subject)
