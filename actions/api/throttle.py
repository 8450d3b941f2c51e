"""A token bucket for each agent token and actor, shared by all of their sessions.

Each process has its own buckets, which no outage can hold up. With Redis, a request that passes there must
also pass the bucket that all processes share.
"""

import math
import threading
import time
from collections.abc import Hashable
from typing import Any

from django.conf import settings
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from intents.models import Session

from . import shared_buckets

_lock = threading.Lock()
_buckets: dict[Hashable, tuple[float, float]] = {}  # the requests that were left, and when


class PerToken(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        limit = settings.RATE_LIMIT
        # The server's repeats of a held long-poll do not count, and ending a session must always work.
        if not limit or request.method == "DELETE" or getattr(request, "scope", {}).get("held"):
            return True
        if wait := _take_everywhere(allowance_of(request.auth), limit):
            detail = (
                f"An agent token and its sessions may make {limit:,} requests a minute. Nothing was done."
            )
            raise Throttled(math.ceil(wait), detail)
        return True


def _take_everywhere(key: Hashable, per_minute: int) -> float:
    if (wait := take(key, per_minute, time.monotonic())) or not settings.REDIS_URL:
        return wait
    if wait := shared_buckets.at(settings.REDIS_URL).take(key, per_minute):
        with _lock:  # a refused request does not count, or Retry-After would be too short
            left, then = _buckets[key]
            _buckets[key] = (left + 1, then)
    return wait


def take(key: Hashable, per_minute: int, now: float) -> float:
    """Counts a request and gives 0, or gives the seconds until one would pass."""
    rate = per_minute / 60
    with _lock:
        left, then = _buckets.get(key, (per_minute, now))
        left = min(per_minute, left + max(0, now - then) * rate)
        _buckets[key] = (left - 1 if left >= 1 else left, max(now, then))
    return 0 if left >= 1 else (1 - left) / rate


def allowance_of(credential: Any) -> Hashable:
    """What the requests and the long-polls of an agent token or a session count against."""
    if not isinstance(credential, Session):
        return credential.pk, credential.acting_for_id
    if credential.state in Session.LIVE:
        return credential.token_id, credential.actor_id
    # A closed session can run nothing. Whoever still holds its token must not starve the live ones.
    return "closed", credential.token_id, credential.actor_id
