"""Gives a worker the credentials to reach a target as an actor. It may do I/O: call it with no lock held."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from django.db import close_old_connections

from actions import actor_tokens
from actions.connectors import targets
from actions.connectors.protocol import Job, Refused, Target, Unreached
from intents.engine.definitions import ConnectionDefinition
from intents.engine.reasons import Reason

from . import outages

T = TypeVar("T")


def target_for(
    connection: ConnectionDefinition, actor_id: int, rejected: str = ""
) -> Target | Refused | Unreached:
    """The target with its credentials filled in, or why there is none. Nothing is sent to it.

    From here on, this thread redacts the actor's token, until it calls `redaction.forget_own`.
    """
    personal = None
    if connection.per_actor:
        personal = outages.retry_until_database_is_back(actor_tokens.token_for, connection, actor_id)
        close_old_connections()
    if isinstance(personal, Reason):
        return Refused(personal)
    try:
        return targets.filled(connection, personal, rejected)
    except targets.Unavailable as error:
        return Unreached(str(error))


def call(
    step: Callable[[Job], T], job: Job, connection: ConnectionDefinition, actor_id: int
) -> T | Refused | Unreached:
    """Calls a connector's `check`, `run` or `prove`, with the job's target filled in.

    If the target turns an OAuth token down, which means that it did nothing, it gets a new one, once.
    """
    rejected = ""
    while isinstance(target := target_for(connection, actor_id, rejected), Target):
        try:
            outcome = step(replace(job, target=target))
        except targets.Unavailable as error:  # from `targets.filled_in`
            return Unreached(str(error))
        if rejected or not (connection.oauth and isinstance(outcome, Refused) and outcome.unauthorized):
            return outcome
        rejected = target.credential
    return target
