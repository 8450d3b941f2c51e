"""What this worker keeps open between actions: a process or a connection, for each session and connection.

A connector asks for one with `using`. `actions.worker.holding` closes those that are no longer needed.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, cast

from django.conf import settings

from .protocol import Job, Target

CONNECTIONS_PER_PROCESS = 5  # a network connection costs less than a process, so its limits are higher


class Upstream(Protocol):
    def close(self) -> Future[None]:
        """Returns at once. The future is done, within seconds, when nothing of it is left."""


AnyUpstream = TypeVar("AnyUpstream", bound=Upstream)


class NoRoom(Exception):
    """The limit is reached, and every upstream that could make room is in a call."""


@dataclass(eq=False)
class Kept:
    session: str  # empty, as is `agent`, if all sessions share it
    agent: str
    target: Target
    upstream: Upstream
    calls: int = 0  # under way
    needed_at: float = field(default_factory=time.monotonic)
    card_waits: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.session, self.target.name


_lock = threading.RLock()
_kept: dict[tuple[str, str], Kept] = {}
_closing: set[Future[None]] = set()


@contextmanager
def using(job: Job, create: Callable[[], AnyUpstream]) -> Iterator[AnyUpstream]:
    """The upstream of the job's session and connection. `create` must do no I/O. May raise NoRoom."""
    shared = job.target.stateless and not job.target.owner
    session, agent = ("", "") if shared else (job.session, job.agent)
    replaced = None
    with _lock:
        kept = _kept.get((session, job.target.name))
        if kept is None or kept.target != job.target:
            replaced = close(kept or _least_needed(agent, job.target))
            kept = Kept(session, agent, job.target, create())
            _kept[kept.key] = kept
        kept.calls += 1
    try:
        if replaced:
            wait([replaced], job.target.timeout / 2)
        yield cast(AnyUpstream, kept.upstream)
    finally:
        with _lock:
            kept.calls -= 1
            kept.needed_at = time.monotonic()
            if _kept.get(kept.key) is not kept and not kept.calls:
                _start_closing(kept)


def all_kept() -> list[Kept]:
    with _lock:
        return list(_kept.values())


def close(kept: Kept | None) -> Future[None] | None:
    """No new call gets it. One that is under way finishes first."""
    with _lock:
        if kept is None or _kept.get(kept.key) is not kept:
            return None
        del _kept[kept.key]
        return None if kept.calls else _start_closing(kept)


def close_if_idle(kept: Kept) -> None:
    with _lock:
        if not kept.calls and time.monotonic() - kept.needed_at > settings.UPSTREAM_IDLE:
            close(kept)


def close_all(seconds: float) -> None:
    for kept in all_kept():
        close(kept)
    wait(_closing.copy(), seconds)


def _start_closing(kept: Kept) -> Future[None]:
    closed = kept.upstream.close()
    _closing.add(closed)
    closed.add_done_callback(_closing.discard)
    return closed


def _least_needed(agent: str, target: Target) -> Kept | None:
    """The upstream that must make room for a new one, if a limit is reached."""
    alike = [each for each in _kept.values() if bool(each.target.command) == bool(target.command)]
    held = Counter(each.agent for each in alike)
    scale = 1 if target.command else CONNECTIONS_PER_PROCESS
    if agent and held[agent] >= settings.MAX_PROCESSES_PER_AGENT * scale:
        candidates = [each for each in alike if each.agent == agent]
    elif len(alike) >= settings.MAX_PROCESSES * scale:
        # Never from an agent that has fewer, so that no agent can push out another's few.
        candidates = [each for each in alike if held[each.agent] >= held[agent]]
    else:
        return None
    if not (idle := [each for each in candidates if not each.calls]):
        raise NoRoom
    return min(
        idle, key=lambda each: (-held[each.agent], each.agent != agent, each.card_waits, each.needed_at)
    )
