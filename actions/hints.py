"""Tells long-polls and websockets, over the channel layer, to read the database again.

A hint may be lost at any time, so whoever waits also reads now and then without one. All hints go to one
group, to which each web process listens once, so that starting to wait costs no call to Redis.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from channels.layers import get_channel_layer

from intents.models import Session

from . import publisher
from .models import Action
from .states import FINAL, State

log = logging.getLogger(__name__)

GROUP = "hints"
SEND_TIMEOUT = 2
RECENT = 2  # seconds for which a hint is remembered, for a request that has read and is about to wait
EVERYTHING = "*"  # stands for the hints that were missed before the listener started


class Progress(NamedTuple):
    """How far a target says that it has got with an action. It is passed on, and never stored."""

    progress: float
    total: float | None
    message: str


OnProgress = Callable[[Progress], None]

_listener: asyncio.Task[None] | None = None
_waiters: dict[str, dict[asyncio.Event, OnProgress | None]] = {}  # by topic
_heard_at: OrderedDict[str, float] = OrderedDict()  # by topic, the oldest first


def topic(subject: Action | Session) -> str:
    return subject.subject


def ends_wait(action: Action) -> bool:
    """Whether a long-poll for the action is answered: it is final, unknown or ready to be claimed."""
    claimable = action.state == State.APPROVED and not (action.connection or action.look_due)
    return claimable or action.state in FINAL or action.state == State.UNKNOWN


def wake(
    action: Action | None = None, session: Session | None = None, new: bool = False, **_: object
) -> None:
    if new:  # nobody can be waiting for it yet
        return
    if subject := (action if action and ends_wait(action) else session):
        publish(topic(subject))


def publish(topic: str, after: float = 0) -> None:
    """Returns at once, and never raises."""
    _publish({"type": "hint", "topic": topic}, after)


def report_progress(action: Action, progress: float, total: float | None, message: str) -> None:
    """Tells whoever waits for the action, from any thread. Returns at once, and never raises."""
    _publish({"type": "hint", "topic": topic(action), "progress": [progress, total, message]})


def _publish(message: dict[str, Any], after: float = 0) -> None:
    # The in-memory layer is not thread-safe, so a process that listens also sends from the listener's loop.
    loop = _listener.get_loop() if _listener else None
    asyncio.run_coroutine_threadsafe(
        _send(message, after), loop if loop and loop.is_running() else publisher.loop()
    )


async def _send(message: dict[str, Any], after: float) -> None:
    if after:
        await asyncio.sleep(after)
    try:
        async with asyncio.timeout(SEND_TIMEOUT):
            await _layer().group_send(GROUP, message)
    except Exception as error:
        _warn(error)


@asynccontextmanager
async def subscription(
    topic: str, on_progress: OnProgress | None = None
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Gives a function that sleeps until the next hint, and for at most so many seconds.

    A hint of the last moments counts too, since it may have come after the caller read the database.
    """
    global _listener
    if _listener is None or _listener.done():
        _listener = asyncio.create_task(_listen())
    hinted = asyncio.Event()
    waiters = _waiters.setdefault(topic, {})
    waiters[hinted] = on_progress
    _forget_old_hints()
    if topic in _heard_at or EVERYTHING in _heard_at:
        hinted.set()

    async def sleep(seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await hinted.wait()
        hinted.clear()

    try:
        yield sleep
    finally:
        del waiters[hinted]
        if not waiters:
            del _waiters[topic]


async def _listen() -> None:
    """Runs until the layer fails. The next subscription then starts it again."""
    layer = _layer()
    try:
        channel = await layer.new_channel()
        try:
            await layer.group_add(GROUP, channel)
            _hear(EVERYTHING)
            while True:
                message = await layer.receive(channel)
                if "progress" in message:
                    _pass_on(message["topic"], Progress(*message["progress"]))
                else:
                    _hear(message["topic"])
        except Exception:
            await layer.group_discard(GROUP, channel)
            raise
    except Exception as error:
        _warn(error)


def _hear(topic: str) -> None:
    _forget_old_hints()
    _heard_at[topic] = time.monotonic()
    _heard_at.move_to_end(topic)
    for waiters in _waiters.values() if topic == EVERYTHING else [_waiters.get(topic, {})]:
        for hinted in waiters:
            hinted.set()


def _pass_on(topic: str, progress: Progress) -> None:
    for on_progress in filter(None, _waiters.get(topic, {}).values()):
        on_progress(progress)


def _forget_old_hints() -> None:
    while _heard_at and next(iter(_heard_at.values())) < time.monotonic() - RECENT:
        _heard_at.popitem(last=False)


def _warn(error: Exception) -> None:
    log.warning("The channel layer failed, so news will come late: %s", type(error).__name__)


def _layer() -> Any:
    return get_channel_layer()
