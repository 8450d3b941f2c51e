"""What a model is told about its call."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.utils import timezone

from actions.api.replies import comments_on
from actions.models import Action
from actions.states import State
from intents.engine.reasons import Code
from intents.models import Session

from . import long_json

Result = dict[str, Any]

DENIED = "Denied by Sayso. It did not run."
VERDICTS = {
    State.DENIED: DENIED,
    State.REJECTED: "Rejected by a reviewer. It did not run.",
    State.EXPIRED: "Expired before it could start. It did not run.",
    State.CANCELLED: "Cancelled. It did not run.",
    State.FAILED: "It was allowed, but failed.",
    State.UNKNOWN: "Outcome unknown. It may have run, so do not call it again.",
}
CLOSED_SESSIONS = {
    Session.State.REJECTED: State.REJECTED,
    Session.State.EXPIRED: State.EXPIRED,
    Session.State.ENDED: State.CANCELLED,
}
OLD = timedelta(minutes=1)  # a model may no longer know that it made such a call
UNDER_WAY = "It is under way, and has no result yet."
CALL_AGAIN = "Call this tool again with the same arguments to keep waiting. That will not run it twice."
STILL_WAITING = "sayso/stillWaiting"  # in `_meta`, for a program that calls again by itself
TOKEN = re.compile(r"sayso_(?:agent|session)_[\w.-]{16,}", re.ASCII)


def status(subject: Action | Session) -> str:
    """Of a call that has no outcome yet."""
    if isinstance(subject, Session):
        return f"Waiting for approval of the session at {subject.review_url}. It has no result yet."
    if subject.state == State.VALIDATED:
        return f"Waiting for approval at {subject.review_url}. It has no result yet."
    return UNDER_WAY


def still_waiting(status: str) -> Result:
    return {**_error(f"{status} {CALL_AGAIN}"), "_meta": {STILL_WAITING: True}}


def refusal(cause: str) -> Result:
    return _error(f"{DENIED} Reason: {cause}")


def inactive(session: Session) -> Result:
    if session.state == Session.State.SUSPENDED and not session.overdue:
        return refusal(f"The session is suspended until a person resumes it. {session.reason}")
    state = Session.State.EXPIRED if session.overdue else Session.State(session.state)
    reason = "The session has expired." if session.overdue else session.reason
    return _error(f"{VERDICTS[CLOSED_SESSIONS[state]]} Reason: {reason}")


def outcome(action: Action, is_readable: Callable[[Result], bool]) -> Result:
    """`is_readable` says whether the client's revision of MCP allows a result."""
    notes, failed = _notes(action), action.state != State.SUCCEEDED
    result = long_json.loads(action.result_text)
    if not _is_from_a_tool(result):
        said = [_as_text(result)] if result is not None else [] if failed else ["It ran, and succeeded."]
        return {"content": [_block(TOKEN.sub("[redacted]", "\n".join([*notes, *said])))], "isError": failed}
    # What an upstream MCP tool gave goes on as it came, so that an image is still an image.
    notes += map(str, result.pop("notices", []))
    if not notes and is_readable(result):
        return {**result, "isError": failed}
    # Some clients show a model nothing but `structuredContent` if there is any, so here it becomes text.
    blocks = result["content"]
    if not is_readable({"content": blocks}):
        blocks = [each if is_readable({"content": [each]}) else _block(_as_text(each)) for each in blocks]
    if result.get("structuredContent") is not None:
        structured = long_json.dumps(result["structuredContent"], ensure_ascii=False)
        if not any(_spells(each, structured) for each in blocks):
            blocks.append(_block(structured))
    return {"content": [_block("\n".join(notes)), *blocks] if notes else blocks, "isError": failed}


def _notes(action: Action) -> list[str]:
    """What reviewers changed and said, and the verdict unless it simply succeeded."""
    notes = [f"The reviewer {each['by']} says: {each['text']}" for each in comments_on(action)]
    if action.replaces_id:
        notes.insert(0, f"A reviewer changed the arguments to {_as_text(action.chosen_arguments)}.")
    if action.finished_at and action.finished_at < timezone.now() - OLD:
        notes.append(
            f"This is the outcome of the same call made earlier. It ended at {action.finished_at:%F %T} UTC "
            "and was never received. Nothing ran now. If you need it to run again, call it once more."
        )
    if action.state != State.SUCCEEDED:
        notes.append(f"{VERDICTS[State(action.state)]} Reason: {action.reason_message}")
    elif action.reason_code == Code.SETTLED:
        notes.append(action.reason_message)
    return notes


def _is_from_a_tool(result: Any) -> bool:
    """An HTTP operation's result always has a `status`, whatever its target sent."""
    return (
        isinstance(result, dict)
        and result.keys() <= {"content", "structuredContent", "notices"}
        and isinstance(result.get("content"), list)
        and isinstance(result.get("notices", []), list)
    )


def _spells(block: dict[str, Any], structured: str) -> bool:
    """Most tools repeat their structured content as a text."""
    with suppress(ValueError, RecursionError):
        return (
            block["type"] == "text"
            and long_json.dumps(long_json.loads(block["text"]), ensure_ascii=False) == structured
        )
    return False


def _error(text: str) -> Result:
    return {"content": [_block(TOKEN.sub("[redacted]", text))], "isError": True}


def _block(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else long_json.dumps(value, ensure_ascii=False)
