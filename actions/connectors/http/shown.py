"""An action's request as its card shows it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import httpx

from actions.connectors.previews import AgentText, Request, Sentence, Verbatim
from intents.engine.definitions import CREDENTIAL, PER_ACTOR, ConnectionDefinition, OperationDefinition

from . import placing, request

HIDDEN = "(hidden)"
# An admin may have written a key into the definition itself, and reviewers are not admins.
SECRET_NAME = re.compile(
    r"key(?!word)|token|secret|auth(?!or)|authoriz|passw|cookie|signature|credential|session|^(code|sig|pass)$",
    re.IGNORECASE,
)
CONSTANT_IN_QUERY = re.compile(r"(?<=[?&])([^=&?]+)=[^&{]+(?=&|$)")


def destination_of(connection: ConnectionDefinition) -> request.Destination:
    credential = "(a token from the connection's OAuth server)" if connection.oauth else connection.credential
    return request.Destination(connection.url, _without_secrets(connection.headers), credential)


def request_of(
    operation: OperationDefinition,
    connection: ConnectionDefinition,
    arguments: dict[str, Any],
    key: str,
    base_revision: str | None,
) -> Request:
    operation = replace(
        operation,
        request=CONSTANT_IN_QUERY.sub(_hidden_in_query, operation.request),
        headers=_without_secrets(operation.headers),
    )
    built = request.build(operation, arguments, destination_of(connection), key, base_revision)
    url, template = str(built.url), connection.url.rstrip("/") + operation.request.partition(" ")[2]
    constant = str(httpx.URL(template.partition("{")[0]))  # no argument has a part in this
    start = constant if url.startswith(constant) else constant.partition("?")[0]
    start = start if url.startswith(start) else ""
    lines: list[Sentence] = [(Verbatim(f"{built.method} {start}"), AgentText(url[len(start) :]))]
    places = placing.placements(operation).values()
    from_agent = {"if-match", *(each.name.lower() for each in places if each.place == placing.Place.HEADER)}
    for raw_name, raw_value in built.headers.raw:
        name, value = raw_name.decode(), raw_value.decode()
        lines.append((Verbatim(f"{name}: "), (AgentText if name.lower() in from_agent else Verbatim)(value)))
    return Request(lines, built.content)


def _without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: HIDDEN if SECRET_NAME.search(name) and not _names_a_credential(value) else value
        for name, value in headers.items()
    }


def _names_a_credential(value: str) -> bool:
    return bool(CREDENTIAL.match(value)) or value == PER_ACTOR


def _hidden_in_query(match: re.Match[str]) -> str:
    return f"{match[1]}={HIDDEN}" if SECRET_NAME.search(match[1]) else match[0]
