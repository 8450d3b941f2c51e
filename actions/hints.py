"""Nudges over the channel layer. One may be lost at any time, so whoever waits also looks now and then."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer

from intents.models import Session

from .models import Action

log = logging.getLogger(__name__)

LAYER_TIMEOUT = 2
_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_waiters: dict[str, set[asyncio.Event]] = {}
_listeners: dict[str, asyncio.Task[None]] = {}


def use_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    """The in-memory layer is not thread-safe, so a server has every hint sent from its own loop."""
    global _loop
    _loop = loop


def publish(group: str, after: float = 0) -> None:
    """Returns at once, and never raises."""

    async def send() -> None:
        await asyncio.sleep(after)
        await _quietly(_layer().group_send(group, {"type": "hint"}))

    asyncio.run_coroutine_threadsafe(send(), _sending_loop())


def topic(subject: Action | Session) -> str:
    return subject.subject.replace(":", ".")


def wake(
    action: Action | None = None, session: Session | None = None, new: bool = False, **_: object
) -> None:
    if (subject := action or session) and not new:  # nobody can be waiting for a new action yet
        publish(topic(subject))


@asynccontextmanager
async def subscription(group: str) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Gives a function that sleeps until the next hint, and for at most so many seconds."""
    hinted = asyncio.Event()
    waiters = _waiters.setdefault(group, set())
    waiters.add(hinted)
    # One listener for each group: every `receive` from the in-memory layer walks all of its channels.
    if group not in _listeners or _listeners[group].done():
        _listeners[group] = asyncio.create_task(_quietly(_listen(group, waiters), None))
    else:
        hinted.set()  # whatever happened before this moment went unheard

    async def sleep(seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(hinted.wait(), seconds)
        hinted.clear()

    try:
        yield sleep
    finally:
        waiters.remove(hinted)
        if not waiters:
            del _waiters[group]
            _listeners.pop(group).cancel()


async def _listen(group: str, waiters: set[asyncio.Event]) -> None:
    layer = _layer()
    channel = await layer.new_channel()
    try:
        await layer.group_add(group, channel)
        while True:
            for hinted in waiters:  # the first time too, for what went unheard until now
                hinted.set()
            await layer.receive(channel)
    finally:
        await _quietly(layer.group_discard(group, channel))


async def _quietly(work: Awaitable[None], seconds: float | None = LAYER_TIMEOUT) -> None:
    try:
        await asyncio.wait_for(work, seconds)
    except Exception as error:
        log.warning("The channel layer failed, so news will come late: %s", type(error).__name__)


def _layer() -> Any:
    return get_channel_layer()


def _sending_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="hints", daemon=True).start()
        return _loop
