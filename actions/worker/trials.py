"""Runs an operation's look-ups for an admin who tries them out. The operation itself is never run."""

import json
from dataclasses import asdict
from typing import Any

from actions import submit
from actions.connectors.redaction import forget_own
from actions.models import Action, LookUpTrial
from audit.canonical import canonical
from intents.engine import links
from intents.engine.facts import shown_of
from intents.engine.reasons import Denied
from intents.models import PolicyVersion, Session

from . import proposals


def answer(pk: str) -> None:
    forget_own()  # the token of this thread's last action
    asked = LookUpTrial.objects.filter(pk=pk)
    # Of two deliveries of the task, only one reaches the target.
    if asked.filter(started=False).update(started=True) and (trial := asked.first()):
        asked.update(answer_text=canonical(_look_up(trial)))


def _look_up(trial: LookUpTrial) -> dict[str, Any]:
    session = Session(actor=trial.actor, version=PolicyVersion(), params_text=trial.params_text)
    # CEL reads the session's actor, and a personal token is the action's actor's. So nobody lends theirs.
    action = Action(session=session, actor=trial.person, operation=trial.operation, action_id=str(trial.pk))
    sent = {
        "arguments": json.loads(trial.arguments_text),
        "actorId": trial.actor.username,
        "baseRevision": "any",
    }
    try:
        action.envelope_text = canonical({**sent, "arguments": submit.describe(action, session, sent)})
    except Denied as denial:
        return {"fault": denial.reason.message}
    found, operation = proposals.examine(action), action.definition.operation
    if found.fault:
        return {"fault": found.fault.message, "detail": found.detail}
    return {
        "facts": found.values,
        "shown": [asdict(each) for each in shown_of(operation, found.values)],
        "fixed": {name: found.arguments[name] for name in operation.fixed},
        "link": operation.link and links.filled_in(operation.link, found.arguments),
    }
