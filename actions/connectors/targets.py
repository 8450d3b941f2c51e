"""Fills a connection's credentials in from this process's environment."""

import os

from intents.engine.definitions import CREDENTIAL, ConnectionDefinition

from .protocol import Target


def target_of(connection: ConnectionDefinition) -> Target:
    env = connection.env
    return Target(
        name=connection.name,
        url=connection.url,
        branch=connection.branch,
        timeout=connection.timeout,
        credential=_secret(connection.credential),
        command=connection.command,
        env={name: _secret(value) if CREDENTIAL.match(value) else value for name, value in env.items()},
        directory=connection.directory,
        headers=dict(connection.headers),
        new_branches=connection.new_branches,
        stateless=connection.stateless,
    )


def unset_credentials(connection: ConnectionDefinition) -> list[str]:
    return [name for name in connection.credential_names if not _secret(name)]


def _secret(name: str) -> str:
    return os.environ.get(name, "").strip()
