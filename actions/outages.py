"""What it looks like when the database is gone for a moment, and how to wait for it."""

import logging
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

# InternalError is a transaction that PostgreSQL ended for idling, or a server that has become a standby.
OUTAGES = (OperationalError, InterfaceError, InternalError)
PATIENCE = 120


def outlast(step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For a step that is safe to repeat, and whose loss would turn a known outcome into `unknown`."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            return step(*args, **kwargs)
        except OUTAGES as error:
            log.warning("Waiting for the database: %s", error)
            connection.close()
            time.sleep(0.5)
    return step(*args, **kwargs)
