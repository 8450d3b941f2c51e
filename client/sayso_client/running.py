"""For frameworks whose "after" hook names the tool and its arguments, but not the call."""

from collections import deque
from typing import Any

from .actions import Permit

MAX_RUNNING = 1000  # some calls never get their "after"; Sayso marks those unknown


class Running:
    def __init__(self) -> None:
        self._calls: deque[tuple[str, Any, Permit]] = deque(maxlen=MAX_RUNNING)

    def add(self, tool: str, arguments: Any, permit: Permit) -> None:
        self._calls.appendleft((tool, arguments, permit))

    def holds(self, tool: str, arguments: Any) -> bool:
        return any(call[:2] == (tool, arguments) for call in self._calls)

    def take(self, tool: str, arguments: Any) -> Permit | None:
        """The newest, so that a call that was never reported is not credited with a later one's result."""
        for call in list(self._calls):
            if call[:2] == (tool, arguments):
                self._calls.remove(call)
                return call[2]
        return None
