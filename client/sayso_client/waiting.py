"""The one place where sync and async differ.

The logic is written once, as coroutines that wait only through `pause`. Under `blocking`, `pause` holds the
thread instead of yielding, so the coroutine runs to its end in one step and needs no event loop.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_blocking = ContextVar("blocking", default=False)


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        mode = _blocking.set(True)
        try:
            function(*args, **kwargs).send(None)
        except StopIteration as end:
            return cast(T, end.value)
        finally:
            _blocking.reset(mode)
        raise RuntimeError(f"{function.__name__} waited on something other than `pause`.")

    return twin


def start(work: Callable[[], T], *, daemon: bool = True) -> futures.Future[T]:
    """A thread of its own, since in a pool a few long-polls would keep every other call waiting."""
    future: futures.Future[T] = futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="sayso-client", daemon=daemon).start()
    return future


async def pause(seconds: float, until: futures.Future[Any] | None = None) -> None:
    until = until or futures.Future()
    if _blocking.get():
        futures.wait([until], seconds)
        return
    waiter = asyncio.wrap_future(until)
    waiter.add_done_callback(lambda done: done.cancelled() or done.exception())  # the caller reads `until`
    try:
        await asyncio.wait([waiter], timeout=seconds)
    finally:
        waiter.cancel()
