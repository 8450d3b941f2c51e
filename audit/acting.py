"""Who is behind a change that reaches the record through a model signal, which cannot be told."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponseBase

View = Callable[[HttpRequest], HttpResponseBase]

_source: ContextVar[str | HttpRequest | None] = ContextVar("acting", default=None)


def who() -> str:
    source = _source.get()
    if isinstance(source, HttpRequest):
        return f"user:{source.user}" if source.user.is_authenticated else "anonymous"
    return source or shell()


def shell() -> str:
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container may run as a user with no name
        return "shell:unknown"


@contextmanager
def acting(source: str | HttpRequest) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


def middleware(view: View) -> View:
    def respond(request: HttpRequest) -> HttpResponseBase:
        with acting(request):
            return view(request)

    return respond
