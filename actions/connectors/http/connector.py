"""A REST API. An admin writes each operation down as one request."""

import re
from dataclasses import replace
from typing import Any, Literal

from actions.connectors import network, result_filter
from actions.connectors.base import Connector
from actions.connectors.previews import Request, Sentence, Verbatim
from actions.connectors.protocol import Health, Job, Outcome
from intents.connection_types import checking
from intents.engine.conditions import reply_condition
from intents.engine.definitions import PER_ACTOR, ConnectionDefinition, Definition, OperationDefinition

from . import exchange, placing, replies, request, shown

REQUEST = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE) +(/[^\s#]*)", re.IGNORECASE)


class HttpConnector(Connector):
    type = "http"
    label = "HTTP"
    article = "an"
    result_keys = ("body", "status", "revision", "headers", "encoding", "contentType", "truncated")
    operation_keys = ("request", "send", "headers", "succeeded_when")

    def clean_connection(self, connection: ConnectionDefinition) -> ConnectionDefinition:
        with checking("url"):
            if not connection.url:
                raise ValueError("it is required")
            network.check_url(connection.url)
        return connection

    def clean_operation(self, operation: OperationDefinition) -> OperationDefinition:
        with checking("request"):
            if not (match := REQUEST.fullmatch(operation.request.strip())):
                raise ValueError(
                    "it must be GET, HEAD, POST, PUT, PATCH or DELETE and a path, as in GET /a/{b}"
                )
            operation.check_placeholders(match[2])
            if placing.splits_an_escape(operation):
                raise ValueError("a placeholder would complete a % escape. For a percent sign, write %25")
        operation = replace(operation, request=f"{match[1].upper()} {match[2]}")
        with checking("headers"):
            _check_headers(operation.headers)
            if operation.encoding == "multipart" and "content-type" in map(str.lower, operation.headers):
                raise ValueError("Sayso sets the Content-Type of a multipart body itself")
        with checking("send"):
            placing.check(operation)
        with checking("succeeded_when"):
            if operation.succeeded_when:
                reply_condition(operation.succeeded_when)
        with checking("trusts"):
            for paths in operation.trusts.values():
                for path in [paths] if isinstance(paths, str) else paths:
                    if path.partition(".")[0] != "body":
                        raise ValueError(f"an http result has its content under body, so write body.{path}")
        with checking("result"):
            for path in (path for paths in operation.result.values() for path in paths):
                _check_result_path(path)
        return operation

    def resources(
        self, definition: Definition, arguments: dict[str, Any], claimed: str | None
    ) -> tuple[str, ...]:
        found = super().resources(definition, arguments, claimed)
        if definition.connection:
            request.check(definition.operation, arguments, shown.destination_of(definition.connection))
        return found

    def request(
        self, definition: Definition, arguments: dict[str, Any], *, key: str, base_revision: str | None
    ) -> Request | None:
        operation, connection = definition.operation, definition.connection
        return shown.request_of(operation, connection, arguments, key, base_revision) if connection else None

    def evidence(self, operation: OperationDefinition, *, action_id: str, key: str, receipt: str) -> Sentence:
        return Verbatim(operation.request, template=True), " with the Idempotency-Key ", Verbatim(key)

    def run(self, job: Job) -> Outcome:
        return exchange.attempt(job)

    def filter_result(self, operation: OperationDefinition, result: Any) -> Any:
        frame = {key: value for key, value in result.items() if key not in ("body", "headers")}
        is_empty = result.get("body") == ""
        # A reply need not have a body or any of the kept headers, so their absence is no misfit.
        given = {"headers": {}, **result} | ({"body": None} if is_empty else {})
        try:
            left = dict(result_filter.applied(operation.result, given))
        except result_filter.Misfit:
            return {**frame, "body": None, "withheld": result_filter.WITHHELD}
        if not ("headers" in result and left.get("headers")):
            left.pop("headers", None)
        return frame | left | ({"body": ""} if is_empty else {})

    def failure_kind(self, outcome: Outcome) -> Literal["missing", "busy", ""]:
        status = (getattr(outcome, "result", None) or {}).get("status")
        return "missing" if status in (404, 410) else "busy" if status in (408, 429) else ""

    def health(self, connection: ConnectionDefinition) -> Health:
        return network.health_of(connection.url)


def _check_result_path(path: str) -> None:
    start, _, rest = path.partition(".")
    if start not in ("body", "headers"):
        raise ValueError(f"an http result has its content under body, so write body.{path}")
    if start == "headers" and rest not in ("", *replies.KEPT_HEADERS):
        raise ValueError(f"the headers of a result are {', '.join(replies.KEPT_HEADERS)}, not {rest}")


def _check_headers(headers: object) -> None:
    if not isinstance(headers, dict):
        raise ValueError("it must map header names to values")
    for name, value in headers.items():
        if name.lower() in placing.RESERVED_HEADERS:
            raise ValueError(f"Sayso sets {name} itself")
        if not placing.HEADER_NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a header name")
        if value == PER_ACTOR:
            raise ValueError(f"only a connection's headers can be {PER_ACTOR}, so put {name} there")
        if not isinstance(value, str) or not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
            raise ValueError(f"the value of {name} must be one line of ASCII text (put a number in quotes)")
