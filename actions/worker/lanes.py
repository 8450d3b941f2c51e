"""Decides which waiting task gets a worker's next free thread.

A lane is the work for one connection or one notifier. Each lane gets only a few threads, so that a slow one
cannot hold up the rest. Within a lane agents take turns, and no agent gets all of the worker's threads.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable

from celery.worker.request import Request

from .turns import Owner, Turns

log = logging.getLogger("actions.lanes")  # operators know it by this name

Key = int | str


class Lanes:
    """The waiting and the running tasks of one kind. The caller keeps other threads out."""

    def __init__(
        self, lane_of: Callable[..., tuple[Key, Owner]], threads: int, threads_per_lane: int
    ) -> None:
        """`lane_of` takes a task's arguments. It gives the key of the work and its owner, with the lane."""
        self.lane_of = lane_of
        self.threads, self.threads_per_lane = threads, threads_per_lane
        self.threads_per_agent = max(1, threads * 3 // 4)  # the rest stay free for the others
        self.waiting: dict[Key, Request] = {}  # by key
        self.running: dict[str, Owner] = {}  # by task id
        # Each lane has its own turns: work in a quick one must not cost an agent its turn in a slow one.
        self._turns: defaultdict[str, Turns[Key]] = defaultdict(Turns)

    def add(self, request: Request) -> bool:
        """False if a task for the same work is already waiting."""
        key, owner = self.lane_of(*request.args, **request.kwargs)
        if key in self.waiting:
            return False
        self._turns[owner.part].add(owner, key)
        self.waiting[key] = request
        return True

    def take(self) -> Request | None:
        """The next task that may start. It counts as running until the caller removes it from `running`."""
        if not self.waiting or len(self.running) >= self.threads:
            return None
        by_lane = Counter(owner.part for owner in self.running.values())
        by_agent = Counter(owner.agent for owner in self.running.values())
        for lane, turns in self._turns.items():
            if by_lane[lane] >= self.threads_per_lane:
                continue
            if turn := turns.take(lambda owner: by_agent[owner.agent] < self.threads_per_agent):
                owner, key = turn
                self._turns[lane] = self._turns.pop(lane)  # to the back, for when threads are short
                request = self.waiting.pop(key)
                self.running[request.id] = owner
                return request
        return None
