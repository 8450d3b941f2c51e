"""Reads one hook event from standard input, and answers it. Whatever raises here, `sayso_hook` blocks."""

import json
import os
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from .. import options
from ..actions import Call, Permit
from ..errors import Denied, SaysoError
from ..journey import WITHDRAWAL
from ..paths import MOVED
from ..session import Session
from ..words import describe, review_notes
from . import permits, tools

DEADLINE = 580  # seconds: after 600 Claude Code stops the hook, and by default runs the tool
BEFORE, AFTER, AFTER_FAILURE = "PreToolUse", "PostToolUse", "PostToolUseFailure"


def main() -> None:
    given = _arguments()
    deadline = time.monotonic() + given.deadline
    # For what the deadline cannot interrupt, such as input that never ends or a disk that hangs.
    backstop = threading.Timer(given.deadline + WITHDRAWAL + 3, os._exit, [2])
    backstop.daemon = True
    backstop.start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a waiting action is withdrawn
    event = json.load(sys.stdin.buffer)
    match event:
        case {"tool_name": str(name)} if any(fnmatchcase(name, glob) for glob in given.skip):
            pass
        case {"hook_event_name": kind, "tool_name": str(), "tool_input": dict(), "tool_use_id": str()} if (
            kind == BEFORE
        ):
            answer = {"hookEventName": BEFORE, **_before(event, given.patience, deadline)}
            print(json.dumps({"hookSpecificOutput": answer}), flush=True)
        case {"hook_event_name": kind, "tool_use_id": str()} if kind in (AFTER, AFTER_FAILURE):
            _after(event, min(given.patience, given.deadline))
        case _:
            raise ValueError("This is not an event about a tool.")


def _arguments() -> Namespace:
    parser = ArgumentParser("sayso-hook", description="Claude Code's hook for before and after tool use.")
    text = "deny after this long; keep it 20 below the hook's timeout (default %(default)s)"
    parser.add_argument("--deadline", type=options.seconds, default=DEADLINE, metavar="SECONDS", help=text)
    text = "leave these tools to Claude Code, such as 'mcp__sayso__*', which Sayso judges anyway"
    parser.add_argument("--skip", action="append", default=[], metavar="GLOB", help=text)
    options.add_patience(parser)
    return parser.parse_args()


def _identity(event: dict[str, Any]) -> list[Any]:
    return [event.get("session_id"), event.get("agent_id"), event["tool_use_id"]]


def _before(event: dict[str, Any], patience: float, deadline: float) -> dict[str, Any]:
    try:
        with Session(patience=patience) as session:
            tool = event["tool_name"]
            call = Call(tool, tools.arguments_for(event, event["tool_input"], _declares(session, tool)))
            action_id = session.action_id(call, *_identity(event))
            permit = session.claim(call, action_id, timeout=deadline - time.monotonic())
            try:
                return _allow(session, permit, event)
            except BaseException:
                session.report(permit, "The hook stopped it before it ran.", no_effect=True)
                raise
    except SaysoError as error:
        return {"permissionDecision": "deny", "permissionDecisionReason": describe(error)}


def _declares(session: Session, tool: str) -> Callable[[str], bool]:
    """Whether the tool's operation declares an argument. The gateway is asked once, and only if need be."""
    operations = cache(session.operations)
    return lambda argument: any(
        each.name == tool and argument in each.arguments.get("properties", {}) for each in operations()
    )


def _allow(session: Session, permit: Permit, event: dict[str, Any]) -> dict[str, Any]:
    if tools.has_moved(event, permit.arguments):
        raise Denied("resource_mismatch", MOVED, permit.action)
    permits.keep(session, _identity(event), permit)
    answer: dict[str, Any] = {}
    # `allow` turns Claude Code's own prompt off. While the agent is observed, nothing would take its place.
    if permit.action.code != "observed" or permit.amended:
        answer = {"permissionDecision": "allow", "permissionDecisionReason": permit.action.message}
    if permit.amended:
        answer["updatedInput"] = tools.input_from(event, permit.arguments)
    if notes := review_notes(permit.action):
        answer["additionalContext"] = notes
    return answer


def _after(event: dict[str, Any], patience: float) -> None:
    try:
        with Session(patience=patience) as session:
            permit = permits.take(session, _identity(event))
            # Nobody knows how far an interrupted tool got, so it is left to become `unknown`.
            if permit and not event.get("is_interrupt"):
                failed = event["hook_event_name"] == AFTER_FAILURE
                session.report(permit, event.get("error" if failed else "tool_response"), failed=failed)
    except Exception as error:  # the tool has run, so the model must not be told that it was denied
        print(f"Sayso has no record of this result ({type(error).__name__}).", file=sys.stderr)
