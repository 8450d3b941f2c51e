"""The checks that an action must pass: once when it is submitted, and again when it is about to run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.utils import timezone

from audit.canonical import canonical
from intents import authority, catalog, reviewers
from intents.engine import fixed, schemas
from intents.engine.context import Context, amounts
from intents.engine.decide import Call, Finding, Ruling, decide
from intents.engine.definitions import Definition
from intents.engine.policy import Verdict
from intents.engine.reasons import Code, Denied, Reason, quoted
from intents.models import Session

from . import actor_tokens, facts
from .connectors.base import NoConnector, connector_for
from .context.gather import Stage, context_of
from .models import Action, Decision
from .review import grants
from .transitions import EXPIRED


def with_fixed(
    definition: Definition,
    arguments: dict[str, Any],
    session: Session,
    found: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The agent's arguments, and those that Sayso fills in. `found` has the facts, once they are there."""
    operation = definition.operation
    if not operation.fixed:
        return arguments
    try:
        return fixed.filled_in(operation, arguments, session.actor.username, as_cel_reads_it(session), found)
    except Denied as denial:
        if denial.reason.code == Code.CONDITION_ERROR:  # a missing argument is the likelier cause
            _check_schema(fixed.agents_schema(operation), arguments)
        raise


def with_facts(action: Action, found: Mapping[str, Any]) -> dict[str, Any]:
    """All of a proposed action's arguments, checked again now that its facts can fill in the last."""
    definition, arguments = action.definition, action.envelope["arguments"]
    if fixed.from_facts(definition.operation):
        arguments = with_fixed(
            definition, fixed.chosen(definition.operation, arguments), action.session, found
        )
        if set(resources_of(definition, arguments, None)) != set(
            NoConnector().resources(definition, arguments, None)
        ):
            raise Denied(Code.INVALID_RESOURCE, "Its connector finds other resources than its templates.")
    return dict(arguments)


def _check_schema(schema: dict[str, Any], arguments: dict[str, Any]) -> None:
    if fault := schemas.fault(schema, arguments):
        raise Denied(Code.INVALID_ARGUMENTS, f"The arguments do not fit the schema: {fault}. Correct them.")


def resources_of(definition: Definition, arguments: dict[str, Any], claimed: str | None) -> tuple[str, ...]:
    """Checks the arguments, and gives every resource that they touch."""
    operation, connection = definition.operation, definition.connection
    late = fixed.from_facts(operation) - arguments.keys()
    _check_schema(fixed.schema_without(late, operation.arguments), arguments)
    amounts(operation.spends, arguments)
    connector = NoConnector() if late else connector_for(definition)  # which would want all the arguments
    found = connector.resources(definition, arguments, claimed)
    if connection and not connection.name:  # or it would be stored as an action that the caller runs
        raise Denied(Code.INVALID_RESOURCE, "Give a `resource` that starts with the name of a connection.")
    if claimed is not None and claimed not in found:
        message = f"The arguments act on {quoted(found[0])}, not on {quoted(claimed)}. Leave `resource` out."
        raise Denied(Code.RESOURCE_MISMATCH, message)
    return found


def rule_on(action: Action, stage: Stage, may_quote_facts: bool = False) -> Ruling:
    """Asks the engine, under the permissions and policies that hold now. A missing token denies too."""
    session = action.session
    powers = authority.authority_in(session)
    versions: dict[str, list[int]] = {}
    for policy in (*powers.intents, *powers.guardrails):
        versions.setdefault(policy.name, []).append(policy.version)
    if versions != action.policies:
        action.policies, action.totals_seen = versions, {}
    needs = powers.needs(action.operation, action.tags)
    call = call_of(action, context_of(action, needs, stage))
    ruling = decide(replace(call, may_quote_facts=True) if may_quote_facts else call, powers)
    if ruling.verdict != Verdict.DENY and (
        lack := actor_tokens.refusal(action.definition.connection, session.actor_id)
    ):
        return Ruling((Finding(Verdict.DENY, lack.code, lack.message), *ruling.findings))
    return ruling


def call_of(action: Action, context: Context) -> Call:
    """The action as the engine takes it."""
    session = action.session
    return Call(
        operation=action.operation,
        tags=action.tags,
        resources=tuple(action.resources),
        args=action.envelope["arguments"],
        actor=session.actor.username,
        session=as_cel_reads_it(session),
        spends=action.amounts,
        context=context,
        args_from_facts=fixed.from_facts(action.definition.operation),
        defined=action.defined,
    )


def as_cel_reads_it(session: Session) -> dict[str, Any]:
    return {
        "id": str(session.id),
        "agent": session.agent,
        "intent": session.version.name,
        "params": session.params,
    }


def sender_stopped(action: Action) -> Reason | None:
    try:
        authority.check_session_not_halted(action.session)
        authority.check_active(action.session)
    except Denied as denial:
        return denial.reason
    return None


def recheck(action: Action, found: facts.Found | None = None) -> Reason | None:
    """Why an approved action must not run after all, if there is a reason. `found` is a new look's."""
    if action.expires_at <= timezone.now():
        return EXPIRED
    if stopped := sender_stopped(action):
        return stopped
    try:
        definition = catalog.definition_in(action.session, action.operation, action.resource)
    except Denied as denial:
        return denial.reason
    if not action.defined and definition is not catalog.UNDEFINED:
        return Reason(
            Code.DEFINITION_CHANGED, "The operation was defined since. Submit it with a new actionId."
        )
    if found and (stale := facts.refusal(action, found)):
        return stale
    judged_by = action.policies
    ruling = rule_on(action, Stage.EXECUTION)
    if found and ruling.reason.code == Code.CONDITION_ERROR:  # these facts are not kept, so its cause is
        facts.keep_fault(action, rule_on(action, Stage.EXECUTION, may_quote_facts=True).reason.message)
    if ruling.verdict == Verdict.DENY:
        return ruling.reason
    if canonical(definition.entries) != action.definition_text:
        message = "The operation or its connection was edited since. Submit it with a new actionId."
        return Reason(Code.DEFINITION_CHANGED, message)
    if found and _asks_anew(ruling, action.ruling, judged_by):
        message = "Another rule asks about it now than did for its card. Submit it with a new actionId."
        return Reason(Code.APPROVAL_REQUIRED, message)
    return grants.refusal(action) or _lacks_approval(action, ruling)


def _lacks_approval(action: Action, ruling: Ruling) -> Reason | None:
    # What was asked for then must still hold, and so must what is asked for now.
    reviews = sorted({*action.reviews, *action.as_escalated(ruling.reviews)})
    if reviews and (unmet := reviewers.unmet(reviews, action.actor, approvers_of(action))):
        message = f"It needs {unmet[0]}, which it does not have now. Submit it with a new actionId."
        return Reason(Code.APPROVAL_REQUIRED, message)
    return None


def _asks_anew(now: Ruling, then: Ruling, versions: Mapping[str, list[int]]) -> bool:
    """Whether a rule asks that was there for the card, and had no question then."""
    asked = {finding.place for finding in then.asking}
    return any(
        each.place not in asked and each.version in versions.get(each.policy, ()) for each in now.asking
    )


def approvers_of(action: Action) -> list[int]:
    if action.grant:
        return list(action.grant.grantors)
    approvals = action.decisions.filter(choice=Decision.Choice.APPROVE, digest=action.digest)
    return list(approvals.values_list("person", flat=True))
