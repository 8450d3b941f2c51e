"""What a worker hands a connector, and what it keeps of the outcome."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from django.db import close_old_connections

from actions import claims, hints
from actions.connectors import results, targets
from actions.connectors.base import connector_for
from actions.connectors.protocol import Job, Outcome, Unreached
from actions.models import Action, Decision
from intents import catalog, sessions
from intents.engine.definitions import ConnectionDefinition, Definition
from intents.engine.reasons import Denied

from . import holding, outages


def for_action(action: Action, claim_id: str = "") -> Job:
    """Made from the stored envelope and definitions alone: what was shown is what runs."""
    usable = cache(lambda name: outages.retry_until_database_is_back(_usable_resources, action, name))
    return replace(
        _job(action, action.definition, action.envelope["arguments"], action.resource, str(action.uuid)),
        base_revision=action.envelope["baseRevision"] if action.revisioned else None,
        approvers=_approvers(action),
        grant=str(action.grant_id or ""),
        grantors=tuple(action.grant.grantors.values()) if action.grant else (),
        receipt=action.receipt,
        record_receipt=lambda receipt: outages.retry_until_database_is_back(
            _record_receipt, action, claim_id, receipt
        ),
        report_progress=partial(hints.report_progress, action),
        resources=tuple(action.resources),
        fingerprint=action.shown.get("fingerprint", ""),
        could_use=lambda operation, resource: usable(operation)(resource),
    )


def for_look_up(action: Action, read: Definition, arguments: dict[str, Any], resource: str, key: str) -> Job:
    return replace(_job(action, read, arguments, resource, key), is_look_up=True)


def text_to_store(definition: Definition, outcome: Outcome) -> str:
    connector = connector_for(definition)
    result = None if isinstance(outcome, Unreached) else outcome.result
    if definition.operation.result and result is not None:
        result = connector.filter_result(definition.operation, result)
    return results.encode(result, connector.max_result_bytes)


def connection_of(definition: Definition) -> ConnectionDefinition:
    if definition.connection is None:
        raise ValueError(f"The caller runs {definition.operation.name}, so no worker may.")
    return definition.connection


def _job(action: Action, definition: Definition, arguments: dict[str, Any], resource: str, key: str) -> Job:
    connection = connection_of(definition)
    return Job(
        key=key,
        action_id=action.action_id,
        target=targets.unfilled(connection),  # `access.call` fills it, outside the lock
        operation=definition.operation,
        arguments=arguments,
        resource=resource,
        base_revision=None,
        agent=action.agent,
        actor=action.envelope["actorId"],
        approvers=(),
        submitted_at=action.created_at,
        receipt="",
        record_receipt=lambda receipt: False,
        session=str(action.session_id),
        follows_earlier_calls=partial(
            outages.retry_until_database_is_back, _follows_earlier_calls, action, connection.name
        ),
    )


def _approvers(action: Action) -> tuple[str, ...]:
    if not action.review_specs:  # it never had a card
        return ()
    approvals = action.decisions.filter(choice=Decision.Choice.APPROVE).order_by("pk")
    return tuple(approvals.values_list("person__username", flat=True))


def _record_receipt(action: Action, claim_id: str, receipt: str) -> bool:
    recorded = claims.record_receipt(action, claim_id, receipt)
    close_old_connections()
    return recorded


def _usable_resources(action: Action, operation: str) -> Callable[[str], bool]:
    try:
        return catalog.usable_resources(sessions.read(action.session_id), operation)
    except Denied:  # its connection has been deleted
        return lambda resource: False
    finally:
        close_old_connections()


def _follows_earlier_calls(action: Action, connection: str) -> bool:
    follows = holding.follows_earlier_calls(action, connection)
    close_old_connections()
    return follows
