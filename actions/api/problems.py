"""Every error of the API is an RFC 9457 problem with a `code`."""

import logging
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.utils import OpenApiResponse
from rest_framework import exceptions, serializers

from actions.worker.outages import OUTAGES, describe
from intents.problems import Problem, TryAgain

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
CODES = {
    "parse_error": "invalid_json",
    "authentication_failed": "not_authenticated",
    "throttled": "rate_limited",
}


class ProblemSerializer(serializers.Serializer[Any]):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()


def problems(*statuses: int) -> dict[tuple[int, str], OpenApiResponse]:
    """For the OpenAPI schema: these, and the ones that any route can give."""
    every = sorted({400, 401, 413, 429, 503, *statuses})
    return {(each, MEDIA_TYPE): OpenApiResponse(ProblemSerializer, HTTPStatus(each).phrase) for each in every}


def problem(status: int, code: str, detail: str, **extra: Any) -> JsonResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code}
    return JsonResponse({**body, "detail": detail, **extra}, status=status, content_type=MEDIA_TYPE)


def handle(error: Exception, context: object) -> JsonResponse | None:
    if isinstance(error, Problem):
        response = problem(error.status, error.code, str(error), **error.extra)
        if isinstance(error, TryAgain):
            response["Retry-After"] = "1"
        return response
    if isinstance(error, Http404):
        return problem(404, "not_found", "There is no such thing, or it is not yours to see.")
    if isinstance(error, exceptions.ValidationError):
        return problem(400, "invalid_request", faults_in(error))
    if isinstance(error, OUTAGES):
        log.error("The database is unavailable: %s", error)
        response = problem(503, "unavailable", f"{describe(error)} Send the same request again.")
        response["Retry-After"] = "1"
        return response
    if not isinstance(error, exceptions.APIException):
        return None
    response = problem(
        error.status_code, CODES.get(error.default_code, error.default_code), str(error.detail)
    )
    if challenge := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = challenge
    if wait := getattr(error, "wait", None):
        response["Retry-After"] = str(wait)
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    """An outage can also strike outside the API's views: in a middleware, or on a page."""
    error = sys.exception()
    return (isinstance(error, OUTAGES) and handle(error, None)) or defaults.server_error(request)


@csrf_exempt
def no_route(request: HttpRequest) -> JsonResponse:
    return problem(404, "not_found", "There is no such route. Routes end without a slash; see /api/docs.")


def faults_in(error: exceptions.ValidationError) -> str:
    return " ".join(_faults(error.detail))


def _faults(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _faults(inner, place if name == "non_field_errors" else f"{place}{name}: ")
    elif isinstance(detail, list):
        for inner in detail:
            yield from _faults(inner, place)
    else:
        yield f"{place}{detail}"
