"""Asks a worker, which alone may reach a target, whether an amendment would go through.

The question and its answer pass through the database. `worker/waiting_cards.py` is the other side.
"""

import json
import time

from actions.connectors.previews import Wording
from actions.facts import Found
from actions.models import Action, AmendmentCheck
from actions.signals import action_needs_worker
from audit.canonical import canonical
from intents.engine.reasons import Code
from intents.problems import Problem

MAX_WAIT, POLL_INTERVAL = 8, 0.1  # seconds. A reviewer's request holds one of the few threads for pages


def require_applies(action: Action, amended: Action) -> Found:
    """Raises a Problem unless `amended` could take the place of this card. Call it with no lock held."""
    wording = action.connector.wording
    question = {
        "action": action,
        "arguments_text": canonical(amended.envelope["arguments"]),
        "resource": amended.resource,
    }
    deadline = time.monotonic() + MAX_WAIT
    asked = AmendmentCheck.objects.filter(**question)
    if asked.exists():  # its task may have been lost
        action_needs_worker.send(Action, action=action)
    while not ((check := asked.first()) and check.fault_text):
        if check is None:  # or a twin of this request has used the answer up
            AmendmentCheck.objects.create(**question)
            action_needs_worker.send(Action, action=action)
        if time.monotonic() > deadline:
            detail = f"The {wording.change} is still being checked. The card is as it was."
            raise Problem(503, "still_checking", f"{detail} Send it again in a moment.")
        time.sleep(POLL_INTERVAL)
    fault = json.loads(check.fault_text)
    if fault or amended.look_due:
        asked.delete()  # the target may answer differently the next time
    if fault:
        raise _problem(wording, *fault)
    return Found.from_text(check.found_text)


def _problem(wording: Wording, code: str, message: str) -> Problem:
    if code == Code.STALE_REVISION:
        detail = f"The {wording.target} has changed since the agent read it. The agent must start over."
        return Problem(409, code, detail)
    if code == Code.FACT_UNAVAILABLE:
        return Problem(400, code, f"The card is as it was. {message}")
    if code == Code.UNREACHABLE:
        detail = f"The {wording.change} could not be checked. The card is as it was. {message}"
        return Problem(503, code, detail)
    return Problem(400, code, f"This {wording.change} does not apply. The card is as it was. {message}")
