"""One `tools/call`, from its arrival to its reply. `sayso/runtime/mcp_calls.py` holds it in between."""

import json
from collections.abc import Callable
from typing import Any

from rest_framework.exceptions import ValidationError

from actions import hints
from actions.api import problems, requests
from actions.models import Action, actions_numbered
from actions.states import FINAL, State
from audit.canonical import digest
from intents import sessions
from intents.models import Session
from intents.problems import Problem, TryAgain

from . import long_json, repeats, results, tools

CALL_ID = "sayso/callId"  # in `_meta`: the same id and arguments always give the same action
CANCELLED = {"code": -32800, "message": "The request was cancelled. Its action was not."}


def filled_in(answer: dict[str, Any], result: dict[str, Any]) -> bytes:
    """`answer` is the SDK's, with what the client's revision of MCP wants beside the result."""
    whole = {**answer["result"], **result}
    if meta := {**answer["result"].get("_meta", {}), **result.get("_meta", {})}:
        whole["_meta"] = meta
    return long_json.dumps({**answer, "result": whole}, separators=(",", ":")).encode()


class Call:
    """Until `reply` is set, `topic` and `status` say what it waits for. Every method needs a thread."""

    def __init__(
        self,
        answer: dict[str, Any],
        is_readable: Callable[[results.Result], bool],
        has_left: Callable[[], bool],
    ) -> None:
        self.answer, self.is_readable, self.has_left = answer, is_readable, has_left
        self.reply: bytes | None = None
        self.topic, self.status = "", results.UNDER_WAY
        self.being_checked = False  # by a worker. No hint says when that ends in a card.
        self.delivered = False

    def start(self, session: Session, params: dict[str, Any], name: str) -> None:
        """`name` is the one by which the client may cancel the request."""
        self.call_id = (params.get("_meta") or {}).get(CALL_ID)
        try:
            self.envelope = tools.envelope(session, params["name"], params.get("arguments") or {})
            requests.Envelope.check(
                {**self.envelope, "actionId": "-" if self.call_id is None else self.call_id}
            )
            self.request = repeats.new_request(
                session, self.envelope, digest(self.call_id) if self.call_id else name
            )
            self._join_or_submit(session)
        except TryAgain:
            raise
        except Problem as problem:
            self._finish(results.refusal(str(problem)))
        except ValidationError as error:
            self._finish(results.refusal(problems.faults_in(error)))

    def look(self) -> None:
        """Reads how things stand now."""
        if repeats.is_cancelled(self.request):
            self.reply = json.dumps({"jsonrpc": "2.0", "id": self.answer["id"], "error": CANCELLED}).encode()
        elif self.request.action_id:
            self._see(actions_numbered(self.request.action_id)[0])
        elif (
            session := sessions.read(self.request.session_id)
        ).state != Session.State.PENDING or session.overdue:
            try:
                self._join_or_submit(session)
            except Problem as problem:
                self._finish(results.refusal(str(problem)))

    def still_waiting(self) -> bytes:
        return filled_in(self.answer, results.still_waiting(self.status))

    def undeliver(self) -> None:
        repeats.mark_undelivered(self.request)

    def _join_or_submit(self, session: Session) -> None:
        found = repeats.join_or_submit(self.request, session, self.envelope, self.call_id)
        if isinstance(found, Action):
            self.envelope = {}  # it may be megabytes
            self._see(found)
        elif found.state == Session.State.PENDING and not found.overdue:
            self.topic, self.status = hints.topic(found), results.status(found)
        else:
            self._finish(results.inactive(found))

    def _see(self, action: Action) -> None:
        action = repeats.amended(action)
        self.topic, self.status = hints.topic(action), results.status(action)
        self.being_checked = action.state == State.PROPOSED
        if action.state in FINAL or action.state == State.UNKNOWN:
            reply = filled_in(self.answer, results.outcome(action, self.is_readable))
            # `unknown` is never delivered, so that every repeat is told so, and then how it was settled.
            if action.state in FINAL and not self.has_left():
                repeats.mark_delivered(self.request)
                self.delivered = True
            self.reply = reply

    def _finish(self, result: results.Result) -> None:
        self.reply = filled_in(self.answer, result)
