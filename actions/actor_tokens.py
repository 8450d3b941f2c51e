"""Each actor's own token for a connection: stored encrypted, and good only for the place it was given for."""

import json

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit import acting
from audit.canonical import canonical, digest
from audit.kinds import Kind
from audit.record import record
from database import encryption
from database.prepared import prepared
from intents.engine.definitions import ConnectionDefinition
from intents.engine.reasons import Code, Reason
from intents.models import Connection

from .connectors.targets import PersonalToken
from .models import ActorToken

PAGE = "/accounts/tokens/"
NONE_STORED = "none is stored"
MOVED = "the connection has been changed since it was stored, and could send it elsewhere"
UNREADABLE = "the stored one cannot be decrypted, as Sayso does not have the key that it was encrypted with"


def destination_of(connection: ConnectionDefinition) -> str:
    """Stands for all that decides who gets to see a token."""
    process = [list(connection.command), dict(connection.env), connection.directory]
    return digest(canonical([connection.name, connection.type, connection.url, *process]))


@transaction.atomic
def store(person: User, connection: Connection, token: str, login: str = "") -> None:
    # The owner and the destination are encrypted with it, so that editing the row cannot redirect it.
    content = [person.pk, destination_of(connection.as_definition()), token, login]
    values = {"encrypted": encryption.encrypt(json.dumps(content)), "stored_at": timezone.now()}
    ActorToken.objects.update_or_create(person=person, connection=connection, defaults=values)
    record(Kind.ACTOR_TOKEN_STORED, f"user:{person}", f"user:{person}", connection=connection.name)


@transaction.atomic
def remove(row: ActorToken, who: str) -> None:
    with acting.acting(who):
        if current := ActorToken.objects.select_for_update().filter(pk=row.pk).first():
            current.delete()


def record_removal(instance: ActorToken, **_: object) -> None:
    """A receiver, since a token also goes with its person or its connection."""
    subject = f"user:{instance.person}"
    record(Kind.ACTOR_TOKEN_REMOVED, acting.who(), subject, connection=instance.connection.name)


def opened(row: ActorToken, connection: ConnectionDefinition) -> PersonalToken | str:
    """The token, or why it cannot be used for this connection."""
    try:
        person, destination, token, login = json.loads(encryption.decrypt(row.encrypted))
    except encryption.WrongKey:
        return UNREADABLE
    if (person, destination) != (row.person_id, destination_of(connection)):
        return MOVED
    return PersonalToken(token, login, row.pk)


def token_for(connection: ConnectionDefinition, actor_id: int) -> PersonalToken | Reason:
    """One query, and no other I/O."""
    row = next(iter(_stored(actor_id, connection.name)), None)
    found = opened(row, connection) if row else NONE_STORED
    if isinstance(found, PersonalToken):
        return found
    return Reason(
        Code.NO_ACTOR_TOKEN,
        f"{connection.name} needs your user's own token, but {found}. Ask them to store one at "
        f"{settings.PUBLIC_URL}{PAGE} and never to give it to you. Then submit this with a new actionId.",
    )


def refusal(connection: ConnectionDefinition | None, actor_id: int) -> Reason | None:
    found = token_for(connection, actor_id) if connection and connection.per_actor else None
    return found if isinstance(found, Reason) else None


@prepared
def _stored(person_id: int, connection: str) -> QuerySet[ActorToken]:
    return ActorToken.objects.filter(person=person_id, connection__name=connection)
