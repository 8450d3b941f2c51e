"""Looks at a set-up without changing it, and without causing an effect anywhere."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone
from redis import Redis, RedisError

from actions import actor_tokens
from actions.connectors import credentials, oauth
from actions.connectors.base import connector_of_type
from actions.models import ActorToken
from actions.worker import outages
from approvals.models import Notifier
from audit import chain, triggers
from intents import upkeep
from intents.engine.definitions import CREDENTIAL, ConnectionDefinition
from intents.models import Agent, Connection, Halt, Operation
from sayso import keys
from sayso.accounts import encrypted, memberships
from sayso.management import schema

from . import heartbeat, storage

TIMEOUT = 5


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def examine() -> Iterator[Finding]:
    yield (database := _database())
    yield _broker()
    if database.level != "ok":
        return
    if count := schema.unapplied():
        yield Finding("FAIL", "migrations", f"{count} not applied. Run `sayso migrate`.")
        return
    if missing := " and ".join(schema.missing_parts()):
        yield Finding("FAIL", "migrations", f"The {missing} are missing. Run `sayso migrate`.")
    else:
        yield Finding("ok", "migrations", "all applied")
    yield _audit()
    yield _worker()
    for halt in Halt.objects.order_by("agent"):
        yield Finding("note", "halt", f"{halt.who} has halted {halt}")
    for agent in Agent.objects.filter(mode=Agent.Mode.OBSERVE):
        yield Finding("note", "observing", agent.observed_notice)
    yield from (Finding("note", "configuration", concern.text) for concern in upkeep.mistakes())
    if warning := memberships.leftovers():
        yield Finding("note", "groups", warning)
    yield from _stored_secrets()
    for row in Connection.objects.order_by("name"):
        yield from _credentials(row)
        yield _connection(row.as_definition())
    yield from map(_credential, sorted(set(Notifier.objects.values_list("credential", flat=True))))


def _database() -> Finding:
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite" and not Path(name).exists():
        return Finding(
            "FAIL", "database", f"There is no {name}. Use the server's SAYSO_DATA_DIR or DATABASE_URL."
        )
    try:
        # Not through the pool, which would report only that it had waited.
        connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined]
        connection.introspection.table_names()
        storage.check()
    except (DatabaseError, connection.Database.Error) as error:  # type: ignore[attr-defined]
        return Finding(
            "FAIL", "database", outages.describe(error) if outages.storage_fault(error) else str(error)
        )
    return Finding("ok", "database", f"{connection.display_name}, {name}")


def _broker() -> Finding:
    if not settings.REDIS_URL:
        return Finding("ok", "broker", "inside `sayso serve`, as REDIS_URL is not set")
    try:
        with Redis.from_url(
            settings.REDIS_URL, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT
        ) as redis:
            redis.ping()
    except (RedisError, ValueError) as error:
        return Finding("FAIL", "broker", f"Redis does not answer: {error}")
    return Finding("ok", "broker", "Redis answers")


def _audit() -> Finding:
    if not triggers.installed():
        return Finding(
            "FAIL", "audit", "The triggers are missing. Run `sayso audit verify`, then `sayso migrate`."
        )
    oldest = chain.unsealed().first()
    if oldest and oldest.at < timezone.now() - heartbeat.SILENCE - timedelta(seconds=30):
        return Finding(
            "FAIL", "audit", f"Events have been unsealed since {oldest.at:%F %T} UTC. No sweeper seals."
        )
    return Finding("ok", "audit", f"append-only, {chain.head().position:,} events sealed")


def _worker() -> Finding:
    if beat := heartbeat.alive().first():
        return Finding(
            "ok", "worker", f"{beat} answered {(timezone.now() - beat.at).total_seconds():.0f} s ago"
        )
    command = "worker" if settings.REDIS_URL else "serve"
    return Finding(
        "FAIL", "worker", f"None has answered in {heartbeat.SILENCE.seconds} s. Start `sayso {command}`."
    )


def _stored_secrets() -> Iterator[Finding]:
    found = encrypted.census()
    if (found.losses or found.outdated) and (missing := heartbeat.keys_missing_here()):
        yield Finding("note", "encryption", f"Not checked. {missing}")
    elif found.losses:
        yield Finding("FAIL", "encryption", found.losses)
    elif found.outdated:
        text = f"Secrets not encrypted with the current key: {found.outdated:,}. Run `sayso rotate-key`."
        yield Finding("note", "encryption", text)
    elif found.current:
        yield Finding("ok", "encryption", f"every stored secret ({found.current:,}) has the current key")


def _credentials(row: Connection) -> Iterator[Finding]:
    definition = row.as_definition()
    headers = Operation.objects.filter(connection=row).values_list("headers", flat=True)
    names = {text for each in headers for text in each.values() if CREDENTIAL.match(text)}
    yield from map(_credential, sorted(names.union(definition.credential_names)))
    if definition.oauth:
        yield _oauth(definition)
    if definition.per_actor:
        yield _actor_tokens(row)


def _oauth(definition: ConnectionDefinition) -> Finding:
    subject, secret = f"OAuth for {definition.name}", definition.oauth["client_secret"]
    if not credentials.is_available(secret):
        return Finding("note", subject, f"not tried, as this shell does not have {secret}")
    try:
        oauth.authorization(definition.oauth)
    except credentials.Unavailable as error:
        return Finding("FAIL", subject, str(error))
    return Finding("ok", subject, "the token endpoint gives a token")


def _actor_tokens(row: Connection) -> Finding:
    subject, definition = f"tokens for {row.name}", row.as_definition()
    missing = heartbeat.keys_missing_here()
    if lacking := heartbeat.lacking(keys.name_of(settings.ENCRYPTION_KEY)):
        text = f"The worker {lacking} lacks the encryption key that is set here. {missing}"
        return Finding("FAIL", subject, text.strip())
    stored = [actor_tokens.opened(each, definition) for each in ActorToken.objects.filter(connection=row)]
    if missing and actor_tokens.UNREADABLE in stored:
        return Finding("note", subject, f"Not checked. {missing}")
    unusable = sum(isinstance(each, str) for each in stored)
    text = f"{len(stored) - unusable:,} usable" + f", and {unusable:,} to be stored again" * bool(unusable)
    level: Literal["ok", "note"] = "ok" if stored and not unusable else "note"
    return Finding(level, subject, f"{text}. People store theirs at {settings.PUBLIC_URL}{actor_tokens.PAGE}")


def _credential(name: str) -> Finding:
    """It is the workers that need it, and their environment need not be this shell's."""
    if lacking := heartbeat.lacking(name):
        in_file = name + credentials.IN_FILE
        if not heartbeat.lacking(in_file):
            return Finding(
                "FAIL", name, f"The worker {lacking} finds nothing usable in the file at {in_file}."
            )
        return Finding("FAIL", name, f"not set for the worker {lacking}")
    if heartbeat.alive().exists():
        return Finding("ok", name, "set for every live worker")
    here = "set" if credentials.is_available(name) else "not set"
    return Finding("note", name, f"{here} here, and no worker to ask")


def _connection(definition: ConnectionDefinition) -> Finding:
    subject = f"connection {definition.name}"
    try:
        health = connector_of_type(definition.type).health(definition)
    except (OSError, ValueError) as error:
        return Finding("FAIL", subject, str(error))
    return Finding(health.level, subject, health.text)
