"""Calls that have no id and may outlast the request that made them. A repeat joins; it starts nothing."""

import asyncio
from collections import Counter
from copy import copy

from .actions import Action, Call
from .errors import Refused, SaysoError, Unknown
from .session import Session

UNDER_WAY = "It is under way, and has no result yet."


class Flight:
    """One action, from the first call until somebody has been given its outcome."""

    def __init__(self, session: Session, call: Call, number: int, resumed: bool) -> None:
        self.call, self.number, self.status = call, number, UNDER_WAY
        self.session = copy(session)  # the same connections, but its own `on_wait`
        self.task = asyncio.create_task(self._fly(resumed))

    async def _fly(self, resumed: bool) -> Action | SaysoError:
        try:
            # Submitted in a pending session, it would only be denied.
            self.session.on_wait = lambda link: self._waits("approval of the session", link)
            await self.session.aapproved()
            self.status = UNDER_WAY
            while not resumed and await self._over(self._id()):
                self.number += 1
            self.session.on_wait = lambda link: self._waits("approval", link)
            return await self.session.aperform(self.call, self._id())
        except SaysoError as error:
            if resumed and not error.action:  # not reaching the gateway now says nothing about last time
                return Unknown(error.code, error.message)
            return error

    def _waits(self, what: str, link: str) -> None:
        self.status = f"Waiting for {what} at {link}. It has no result yet."

    def _id(self) -> str:
        return self.session.action_id(self.call, self.number)

    async def _over(self, action_id: str) -> bool:
        """Another process in this session may have used the id. What it left unfinished is joined."""
        try:
            action = await self.session.apoll(action_id, 0)
        except Refused as error:
            if error.code == "not_found":
                return False
            raise
        if action.replaced_by:
            return await self._over(action.replaced_by)
        return action.finished and action.state != "unknown"


class Flights:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.open: dict[str, Flight] = {}
        self.numbers: Counter[str] = Counter()  # of each call, how many actions are behind it
        self.in_doubt: set[str] = set()

    def join(self, call: Call) -> Flight:
        key = self.session.action_id(call)
        if key not in self.open:
            self.open[key] = Flight(self.session, call, self.numbers[key], key in self.in_doubt)
        return self.open[key]

    def deliver(self, flight: Flight) -> Action | SaysoError:
        """From here on the same call is a new action, unless nobody knows whether this one ran."""
        key, outcome = self.session.action_id(flight.call), flight.task.result()
        if self.open.get(key) is flight:
            del self.open[key]
            self.numbers[key] = flight.number
            (self.in_doubt.add if isinstance(outcome, Unknown) else self.in_doubt.discard)(key)
        return outcome

    async def withdraw(self) -> None:
        tasks = [flight.task for flight in self.open.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
