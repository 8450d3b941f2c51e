"""What agents get back. The typed dictionaries also make the OpenAPI schema."""

from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

from django.db.models import Q
from drf_spectacular.plumbing import resolve_type_hint

from actions.models import Action, Decision
from actions.states import State
from intents import catalog, connection_types, session_ends
from intents.engine import fixed
from intents.engine.definitions import Definition
from intents.engine.offered_schemas import offered
from intents.models import Connection, Session
from intents.tool_names import tool_name

Runner = Literal["sayso", "caller"]
Mode = Literal["enforce", "observe"]


class ReasonReply(TypedDict):
    code: str
    message: str


class CommentReply(TypedDict):
    by: str
    text: str


class ActionReply(TypedDict):
    actionId: str
    actorId: str
    operation: str
    resource: str | None
    baseRevision: str | None
    arguments: dict[str, Any]
    expiresAt: str
    resources: list[str]
    runner: Runner
    state: State
    verdict: str
    mode: Mode  # its session's. With `observe`, the intent had no part in the verdict
    intentVerdict: str | None  # with `observe`: what the intent would have said, if it was read
    digest: str
    reason: ReasonReply
    reasons: list[ReasonReply]
    comments: list[CommentReply]  # of those who amended or approved it
    result: Any
    counted: bool  # toward budgets and `session.counts`
    reviewUrl: str
    replaces: str | None
    replacedBy: str | None
    grant: str | None  # the standing grant that answered its ASK
    createdAt: datetime
    updatedAt: datetime
    decidedAt: datetime | None
    startedAt: datetime | None
    finishedAt: datetime | None
    lateSuccessAt: datetime | None  # if set, it ran although a person had settled it as `failed`
    prunedAt: datetime | None  # if set, the arguments, resources and result are not stored
    claimed: NotRequired[bool]


class OperationReply(TypedDict):
    name: str
    toolName: str  # the name to offer a model: `name`, unless model APIs would refuse that
    description: str
    effect: str
    sideEffect: str
    tags: list[str]
    runner: Runner
    revisioned: bool
    repositories: list[str]  # if there are any, the envelope needs a resource that starts with one
    arguments: dict[str, Any]


class SessionReply(TypedDict):
    id: str
    state: Session.State
    mode: Mode  # with `observe`, the intent is not in force, and a tool that is not defined may be submitted
    intent: str  # empty if an observed agent has none
    agent: str
    actorId: str
    purpose: str
    params: dict[str, Any]
    reason: str
    endedByEnforcing: bool  # its agent is no longer observed, and may open another session
    reviewUrl: str
    expiresAt: datetime
    operations: list[OperationReply]
    token: NotRequired[str]


ACTION_SCHEMA = resolve_type_hint(ActionReply)  # type: ignore[no-untyped-call]
SESSION_SCHEMA = resolve_type_hint(SessionReply)  # type: ignore[no-untyped-call]


def action_reply(action: Action) -> ActionReply:
    envelope, ruling = action.envelope, action.ruling
    replacement = getattr(action, "replacement", None) if action.state == State.REJECTED else None
    return {
        "actionId": action.action_id,
        "actorId": envelope["actorId"],
        "operation": action.operation,
        "resource": envelope["resource"],
        "baseRevision": envelope["baseRevision"],
        "arguments": action.chosen_arguments,
        "expiresAt": envelope["expiresAt"],
        "resources": action.resources,
        "runner": "sayso" if action.connection else "caller",
        "state": State(action.state),
        "verdict": action.verdict,
        "mode": _mode(action.session),
        "intentVerdict": ruling.intent_verdict or None,
        "digest": action.digest,
        "reason": {"code": action.reason_code, "message": action.reason_message},
        "reasons": [{"code": each.code, "message": each.message} for each in ruling.findings],
        "comments": comments_on(action),
        "result": action.result,
        "counted": action.counted,
        "reviewUrl": action.review_url,
        "replaces": action.replaces.action_id if action.replaces else None,
        "replacedBy": replacement.action_id if replacement else None,
        "grant": str(action.grant_id) if action.grant_id else None,
        "createdAt": action.created_at,
        "updatedAt": action.updated_at,
        "decidedAt": action.decided_at,
        "startedAt": action.started_at,
        "finishedAt": action.finished_at,
        "lateSuccessAt": action.late_success_at,
        "prunedAt": action.pruned_at,
    }


def _mode(session: Session) -> Mode:
    return "observe" if session.observed else "enforce"


def comments_on(action: Action) -> list[CommentReply]:
    """A rejection's comment is its reason. Most actions were put to nobody, and cost no query."""
    approved = action.decided_at and action.state != State.REJECTED
    if not (approved or action.replaces_id):
        return []
    approval = Q(choice=Decision.Choice.APPROVE)
    wanted = Q(~approval, action=action.replaces_id) if action.replaces_id else Q()
    if approved:
        wanted |= Q(approval, action=action)
    said = Decision.objects.filter(wanted).exclude(comment="").order_by("pk")
    return [{"by": by, "text": text} for by, text in said.values_list("person__username", "comment")]


def session_reply(session: Session, operations: bool = True) -> SessionReply:
    state = Session.State.EXPIRED if session.overdue else Session.State(session.state)
    connections = list(Connection.objects.values_list("name", "type"))
    usable = catalog.usable(session) if operations and state in Session.LIVE else []
    return {
        "id": str(session.id),
        "state": state,
        "mode": _mode(session),
        "intent": session.version.name,
        "agent": session.agent,
        "actorId": session.actor.username,
        "purpose": session.purpose,
        "params": session.params,
        "reason": session.reason,
        "endedByEnforcing": state == Session.State.ENDED and session.reason == session_ends.ENFORCED,
        "reviewUrl": session.review_url,
        "expiresAt": session.expires_at,
        "operations": [_operation(definition, connections) for definition in usable],
    }


def _operation(definition: Definition, connections: list[tuple[str, str]]) -> OperationReply:
    operation = definition.operation
    shared_by = connection_types.type_of(definition) if definition.builtin else None
    return {
        "name": operation.name,
        "toolName": tool_name(operation.name),
        "description": operation.description,
        "effect": "write" if operation.writes else "read",
        "sideEffect": operation.side_effect,
        "tags": list(operation.tags),
        "runner": "caller" if definition.connection is None else "sayso",
        "revisioned": operation.needs_base_revision,
        "repositories": [name for name, kind in connections if kind == shared_by],
        "arguments": offered(fixed.agents_schema(operation)),
    }
