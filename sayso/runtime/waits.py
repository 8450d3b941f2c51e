"""Counts the long-polls and MCP calls that this process holds."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from django.conf import settings

from intents.problems import TryAgain

WAITS_PER_STEP = 100  # each so many make all of them resync less often
draining = asyncio.Event()  # the server is about to stop, so nothing is held any longer


class Waits:
    def __init__(self) -> None:
        self.held: Counter[Hashable] = Counter()  # by the allowance that they count against

    def check_room(self, allowance: Hashable) -> None:
        if self.held[allowance] >= settings.MAX_WAITS:
            detail = f"An agent token and its sessions may have at most {settings.MAX_WAITS:,} waits open."
            raise TryAgain("too_many_waits", detail)

    @contextmanager
    def counting(self, allowance: Hashable) -> Iterator[None]:
        self.held[allowance] += 1
        try:
            yield
        finally:
            self.held[allowance] -= 1

    @property
    def resync_interval(self) -> float:
        """How often to look without a hint, in case one was lost. Less often when many wait."""
        return float(settings.RESYNC_INTERVAL * min(1 + self.held.total() // WAITS_PER_STEP, 4))
