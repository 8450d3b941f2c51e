"""Fills a connection's credentials in: from the environment, files, an OAuth server and an actor's token.

It may wait for a file or a server, so call it with no lock held. `unfilled` alone does no I/O.
"""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from intents.engine.definitions import CREDENTIAL, PER_ACTOR, ConnectionDefinition

from . import credentials, oauth, redaction
from .credentials import Unavailable as Unavailable
from .protocol import Target

# A command has no actor, so whoever runs it gives their own token in this. No action ever gets it.
OWN_TOKEN = "SAYSO_CREDENTIAL_OWN_TOKEN"  # noqa: S105


@dataclass(frozen=True)
class PersonalToken:
    token: str = field(repr=False)
    login: str = ""  # for a target that wants Basic authentication
    key: int = 0  # of its row, which stays the same when the token is replaced

    @property
    def authorization(self) -> str:
        if self.login:
            return "Basic " + b64encode(f"{self.login}:{self.token}".encode()).decode()
        return self.token if " " in self.token else f"Bearer {self.token}"


def unfilled(connection: ConnectionDefinition) -> Target:
    """Without any credential, so it is not fit to contact the target with."""
    sources = (connection.credential, connection.headers, connection.env, connection.oauth)
    return Target(
        name=connection.name,
        url=connection.url,
        branch=connection.branch,
        timeout=connection.timeout,
        credential="",
        command=connection.command,
        directory=connection.directory,
        new_branches=connection.new_branches,
        stateless=connection.stateless,
        functions=connection.functions,
        sources=tuple(each if isinstance(each, str) else tuple(sorted(each.items())) for each in sources),
    )


def filled(connection: ConnectionDefinition, personal: PersonalToken | None, rejected: str = "") -> Target:
    """`rejected` is an Authorization header that the target has turned down. May raise Unavailable."""
    headers, env = _values(connection.headers, personal), _values(connection.env, personal)
    if connection.oauth:
        authorization = oauth.authorization(connection.oauth, rejected)
    elif connection.credential == PER_ACTOR and personal:
        authorization = personal.authorization
    else:
        authorization = _value(connection.credential, personal)
    if personal:
        redaction.add_own(personal.token, personal.authorization)
    redaction.add_own(authorization)  # which a long call may outlast as a shared secret
    for name, value in {**headers, "Authorization": authorization}.items():
        _check_fits_header(name, value)
    owner = personal.key if personal else 0
    return replace(unfilled(connection), credential=authorization, headers=headers, env=env, owner=owner)


def target_of(connection: ConnectionDefinition) -> Target:
    """For a command. A worker calls `actions.worker.access.target_for`. May raise Unavailable."""
    return filled(
        connection, PersonalToken(credentials.value_of(OWN_TOKEN)) if connection.per_actor else None
    )


def unset_credentials(connection: ConnectionDefinition) -> list[str]:
    """What a command lacks for `target_of`."""
    names = [*connection.credential_names, *[OWN_TOKEN] * connection.per_actor]
    return [name for name in names if not credentials.is_available(name)]


def filled_in(text: str) -> str:
    """For a value of an operation's `headers`: a credential's name gives its value, and other text stays.

    It may raise Unavailable, so call it before `record_receipt`. The worker reports that as not sent.
    """
    if text == PER_ACTOR:
        raise Unavailable(f"Only a connection's headers can be {PER_ACTOR}. An admin must move it there.")
    value = _value(text, None)
    _check_fits_header(text, value)
    return value


def _values(texts: Mapping[str, str], personal: PersonalToken | None) -> dict[str, str]:
    return {name: _value(text, personal) for name, text in texts.items()}


def _value(text: str, personal: PersonalToken | None) -> str:
    if text != PER_ACTOR:
        return credentials.value_of(text) if CREDENTIAL.match(text) else text
    if personal is None:
        raise Unavailable("The connection needs the actor's own token.")
    return personal.token


def _check_fits_header(name: str, value: str) -> None:
    if not (value.isascii() and value.replace("\t", " ").isprintable()):
        raise Unavailable(
            f"The credential for {name} holds a line break, a control character or one that is not ASCII, "
            "so it cannot be sent as a header. An admin must fix it."
        )
