"""Keeps what a worker looked up with the action, and later tells whether the card still holds true."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self

from django.utils import timezone

from audit.canonical import canonical, digest
from audit.kinds import Kind
from audit.record import SAYSO
from intents import authority
from intents.engine.context import at
from intents.engine.facts import Shown, shown_of
from intents.engine.reasons import Code, Reason

from .models import Action
from .transitions import audit

# For how long a look holds, if no person has decided since: for a worker's attempt, and for a caller's claim.
FRESH, CLAIMABLE = timedelta(seconds=2), timedelta(seconds=30)


@dataclass(frozen=True)
class Found:
    """What came of looking up an action's facts."""

    values: Mapping[str, Any] = field(default_factory=dict)  # each read's result, by the fact's name
    arguments: dict[str, Any] = field(default_factory=dict)  # the action's, with those that facts fill in
    at: datetime = field(default_factory=timezone.now)
    fault: Reason | None = None  # for the agent, and so without a word from the target
    detail: str = ""  # the rest of the fault, for people
    # From the connector's `Inspection`. Its resources are known even if there is a fault.
    resources: list[str] = field(default_factory=list)
    changes: list[dict[str, Any]] | None = None
    fingerprint: str = ""

    @property
    def text(self) -> str:
        fault = self.fault and [self.fault.code, self.fault.message]
        return json.dumps({**vars(self), "at": self.at.isoformat(), "fault": fault})

    @classmethod
    def from_text(cls, text: str) -> Self:
        stored = json.loads(text)
        fault = stored["fault"] and Reason(Code(stored["fault"][0]), stored["fault"][1])
        return cls(**{**stored, "at": datetime.fromisoformat(stored["at"]), "fault": fault})


def record(action: Action, found: Found) -> None:
    """For a locked, proposed action. Its digest now also covers what its card will show."""
    if set(found.resources) - set(action.resources):
        action.resources = list(dict.fromkeys([*action.resources, *found.resources]))
        action.save(update_fields=["resources"])
    if found.fault:
        keep_fault(action, found.detail)
        return
    shown = shown_of(action.definition.operation, found.values)
    action.facts_text, action.looked_at = canonical(found.values), found.at
    action.envelope_text = canonical({**action.envelope, "arguments": found.arguments})
    del action.envelope
    action.facts = found.values
    # The agent is given the digest. With the salt, it cannot use that to test a guess at a fact.
    kept: dict[str, Any] = {"salt": secrets.token_hex(16), "shown": [asdict(each) for each in shown]}
    if found.resources:
        kept |= {"resources": action.resources, "changes": found.changes, "fingerprint": found.fingerprint}
    action.shown_text = canonical(kept)
    sealed = (str(action.uuid), action.envelope_text, action.definition_text, canonical(kept))
    action.digest = digest("\n".join(sealed))
    action.size = (action.size or 0) + len(action.shown_text.encode())
    action.save(update_fields=["facts_text", "envelope_text", "digest", "shown_text"])


def record_for_grants(action: Action) -> None:
    """For an action that has just been judged ASK on its facts."""
    _update_record(action, seen=_seen(action, action.facts or {}))


def forget_changes(action: Action) -> None:
    """For a denied action: those who may open it might not be allowed to read its rows."""
    if action.shown.get("changes"):
        _update_record(action, changes=None)


def need_another_look(action: Action, lasting: timedelta) -> bool:
    """Never for an inspection, which the connector repeats as it runs the action."""
    last = action.looked_again_at or action.looked_at
    if last is None or not action.definition.operation.facts:
        return False
    return action.look_due or bool(action.started_at) or timezone.now() - last > lasting


def refusal(action: Action, found: Found) -> Reason | None:
    """For a locked action whose facts were looked up again. If there is none, rules now read these."""
    if found.fault:
        keep_fault(action, found.detail)
        return found.fault
    values = {**(action.facts or {}), **found.values}
    now = shown_of(action.definition.operation, values)
    changed = [new for old, new in zip(shown_on(action), now, strict=True) if _held([old]) != _held([new])]
    labels = [each.label for each in changed]
    audit(
        action, Kind.ACTION_LOOKED_AGAIN, SAYSO, factsDigest=digest(canonical(found.values)), changed=labels
    )
    if changed:
        _update_record(action, changed=[asdict(each) for each in changed])
        message = (
            f"The target has changed since Sayso looked: {', '.join(labels)}. Check, and submit a new action."
        )
        return Reason(Code.STALE_REVISION, message)
    if action.grant_id and _seen(action, values) != action.shown.get("seen"):
        message = "The target is no longer as it was for its standing grant. Submit it with a new actionId."
        return Reason(Code.APPROVAL_REQUIRED, message)
    action.facts, action.look_due, action.looked_again_at = values, False, found.at
    return None


def keep_fault(action: Action, detail: str) -> None:
    """For people, who may know more than the agent is told."""
    _update_record(action, fault=detail)


def shown_on(action: Action) -> list[Shown]:
    return [Shown(**each) for each in action.shown.get("shown", ())]


def changed_since(action: Action) -> list[Shown]:
    """The later values of those that made the action stale."""
    return [Shown(**each) for each in action.shown.get("changed", ())]


def _held(shown: list[Shown]) -> str:
    return canonical([[each.label, each.values] for each in shown if not each.volatile])


def _seen(action: Action, values: Mapping[str, Any]) -> str:
    """Stands for all that its card holds and its rules read. A standing grant covers only the same."""
    powers = authority.authority_in(action.session)
    paths = sorted(powers.needs(action.operation, action.tags).facts)
    read = [at(".".join(path), values) if path else values for path in paths]
    operation = action.definition.operation
    read += [values[name] for name in operation.inspected_facts]
    return digest(canonical([_held(shown_of(operation, values)), paths, read]))


def _update_record(action: Action, **more: Any) -> None:
    action.shown_text = canonical({**action.shown, **more})
    action.save(update_fields=["shown_text"])
