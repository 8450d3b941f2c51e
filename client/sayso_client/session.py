"""A session, and everything that an agent's host can do in one."""

import hashlib
import inspect
import json
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any, Self, TypeVar, cast
from uuid import uuid4

from . import errors, plain
from .actions import Action, Call, Permit
from .guard import Binding
from .journey import POLL, WITHDRAWAL, Journey, route
from .lifecycle import Lifecycle, Opener
from .operations import Operation, operation_name
from .waiting import blocking, pause, start
from .wire import Wire
from .words import comments

log = logging.getLogger("sayso_client")

F = TypeVar("F", bound=Callable[..., Any])
Revision = Callable[[], str] | None
PATIENCE = 30
JOIN_OPTIONS = ("url", "patience", "timeout", "on_wait", "on_comment")


def log_link(review_url: str) -> None:
    log.warning("Waiting for approval: %s", review_url)


def _token(given: str | None, variable: str) -> str:
    if token := os.environ.get(variable) if given is None else given:
        return token
    raise errors.Refused("not_authenticated", f"There is no token. Set {variable}.")


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


class Session:
    """Joins the session whose token it is given, or SAYSO_SESSION_TOKEN's. Threads and tasks may share it.

    `patience` is how many seconds the gateway may be away before a call is denied. `timeout` is how long a
    call may take in all. `on_wait` gets the link of each card that a call starts to wait for, and
    `on_comment` each comment that a reviewer gave with an approval or an amendment.
    """

    def __init__(
        self,
        token: str | None = None,
        *,
        url: str | None = None,
        patience: float = PATIENCE,
        timeout: float | None = None,
        on_wait: Callable[[str], object] = log_link,
        on_comment: Callable[[str], object] = log.info,
    ) -> None:
        self._lifecycle = Lifecycle(Wire(url, _token(token, "SAYSO_SESSION_TOKEN"), patience))
        self._opened = False
        self.timeout, self.on_wait, self.on_comment = timeout, on_wait, on_comment

    @staticmethod
    async def aopen(
        intent: str | None = None,
        *,
        actor: str | None = None,
        key: str | None = None,
        purpose: str | None = None,
        params: Mapping[str, Any] | None = None,
        agent_token: str | None = None,
        url: str | None = None,
        patience: float = PATIENCE,
        timeout: float | None = None,
        on_wait: Callable[[str], object] = log_link,
        on_comment: Callable[[str], object] = log.info,
        wait: bool = True,
        reopen_when_enforced: bool = False,
    ) -> "Session":
        """Opens a session with SAYSO_AGENT_TOKEN and, unless `wait` is false, waits until it is approved.

        `actor` is the username of the person whom it acts for, which a group's token needs. With
        `reopen_when_enforced`, a new session follows an observed one that the switch to `enforce` ends.
        """
        deadline = _deadline(timeout)
        body = {"intent": intent, "key": key or uuid4().hex, "purpose": purpose, "params": params}
        if actor is not None:  # an older gateway refuses the field
            body["actor"] = actor
        opener = Opener(url, _token(agent_token, "SAYSO_AGENT_TOKEN"), patience, plain.snapshot(body), wait)
        reply = await opener.open(deadline)
        session = Session(
            reply["token"],
            url=url,
            patience=patience,
            timeout=timeout,
            on_wait=on_wait,
            on_comment=on_comment,
        )
        session._opened = not key  # one that has a key is meant to be joined again
        if reopen_when_enforced and reply.get("mode") == "observe":
            session._lifecycle.reopener = replace(opener, url=session.url)
        try:
            if wait:
                await session._lifecycle.wait_for_approval(reply, on_wait, deadline)
        except BaseException:
            await pause(WITHDRAWAL + 1, start(session.close, daemon=False))
            raise
        return session

    @staticmethod
    async def aconnect(intent: str | None = None, **options: Any) -> "Session":
        """Joins SAYSO_SESSION_TOKEN's session if that is set, and otherwise opens one."""
        if not os.environ.get("SAYSO_SESSION_TOKEN"):
            return await Session.aopen(intent, **options)
        session = Session(**{name: value for name, value in options.items() if name in JOIN_OPTIONS})
        actor = options.get("actor")
        try:
            if actor is not None and (await session._lifecycle.read()).get("actorId") != actor:
                raise errors.Refused("actor_mismatch", f"SAYSO_SESSION_TOKEN does not act for {actor}.")
        except BaseException:
            await session.aclose()
            raise
        return session

    async def aapproved(self) -> None:
        """Waits while the session is pending, and raises if it is then not active."""
        await self._lifecycle.wait_for_approval(await self._lifecycle.read(), self.on_wait)

    async def _reopen_if_enforced(self, deadline: float = math.inf) -> None:
        await self._lifecycle.reopen_if_enforced(self.on_wait, deadline)

    @property
    def _wire(self) -> Wire:
        return self._lifecycle.wire

    @property
    def token(self) -> str:
        return self._wire.token

    @property
    def url(self) -> str:
        return self._wire.url

    def action_id(self, call: Call, *identity: object) -> str:
        """The same for the same call and `identity`, such as a framework's call id, and otherwise not."""
        # The first token, so that a call that ran before a reopening cannot run again after it.
        token = self._lifecycle.first_token
        text = json.dumps([token, call.envelope(""), identity], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:40]

    async def aoperations(self) -> list[Operation]:
        """Those that the session can use."""
        await self._reopen_if_enforced()
        match await self._lifecycle.read():
            case {"operations": list(operations)}:
                return [Operation.read(each) for each in operations]
        raise errors.nonsense("it is not a session")

    async def acall(
        self,
        operation: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        resource: str | None = None,
        base_revision: str | None = None,
        action_id: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Has Sayso run the operation, and gives its result."""
        call = Call(operation, {} if arguments is None else arguments, resource, base_revision)
        return (await self.aperform(call, action_id, timeout=timeout)).result

    async def aperform(
        self, call: Call, action_id: str | None = None, *, timeout: float | None = None
    ) -> Action:
        """As `call`, but gives the whole action that succeeded."""
        action = cast(Action, await self._travel(call, action_id, timeout))
        self._pass_on_comments(action)
        if error := action.error:
            raise error
        return action

    async def aclaim(
        self,
        call: Call,
        action_id: str | None = None,
        *,
        timeout: float | None = None,
        revision: Revision = None,
        amendable: bool = True,
    ) -> Permit:
        """Waits for the right to run a tool here. `revision` reads the target's, for a revisioned write.

        A host that cannot change its tool's arguments says `amendable=False`: an amendment then rejects.
        """
        call = replace(call, operation=operation_name(call.operation))
        outcome = await self._travel(
            call, action_id, timeout, claims=True, revision=revision, amendable=amendable
        )
        if isinstance(outcome, Permit):
            self._pass_on_comments(outcome.action)
            return outcome
        raise outcome.error or errors.AlreadyRan("already_ran", "It has run already.", outcome)

    async def areport(
        self,
        permit: Permit,
        result: Any = None,
        *,
        failed: bool = False,
        no_effect: bool = False,
        unknown: bool = False,
    ) -> None:
        """Never raises, since the tool has run. Without a report the action becomes `unknown` in time.

        `failed` keeps the action's spend and count. `no_effect` is a failure that gives them back.
        """
        body = permit.report_body(result, failed, no_effect, unknown)
        try:
            await self._lifecycle.request_about_action("POST", route(permit.action.id, "result"), body)
        except errors.SaysoError as error:
            log.error("The result of action %s is not on record: %s", permit.action.id, error)

    def run(
        self, call: Call, tool: Callable[[dict[str, Any]], Any], action_id: str | None = None, **options: Any
    ) -> Any:
        """Claims, runs `tool` on the approved arguments, and reports. A repeat gives the recorded result."""
        try:
            permit = self.claim(call, action_id, **options)
        except errors.AlreadyRan as done:
            return done.action.result
        try:
            result = tool(permit.arguments)
        except Exception as error:  # not an interrupt: nobody knows how far that tool got
            self.report(permit, error, failed=True)
            raise
        self.report(permit, result)
        return result

    async def arun(
        self,
        call: Call,
        tool: Callable[[dict[str, Any]], Awaitable[Any]],
        action_id: str | None = None,
        **options: Any,
    ) -> Any:
        try:
            permit = await self.aclaim(call, action_id, **options)
        except errors.AlreadyRan as done:
            return done.action.result
        try:
            result = await tool(permit.arguments)
        except Exception as error:
            await self.areport(permit, error, failed=True)
            raise
        await self.areport(permit, result)
        return result

    def guard(self, operation: str | None = None, *, timeout: float | None = None) -> Callable[[F], F]:
        """Decorates a function, sync or async, so that it runs only when Sayso says so."""
        if callable(operation):
            raise TypeError("Write @session.guard(), with the brackets.")

        def decorate(function: F) -> F:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("A generator cannot be guarded: it would run after its result is reported.")
            name = operation or function.__name__

            def guarded(*args: Any, **kwargs: Any) -> Any:
                binding = Binding(function, args, kwargs)
                return self.run(Call(name, binding.arguments), binding.invoke, timeout=timeout)

            async def aguarded(*args: Any, **kwargs: Any) -> Any:
                binding = Binding(function, args, kwargs)
                return await self.arun(Call(name, binding.arguments), binding.invoke, timeout=timeout)

            return cast(F, wraps(function)(aguarded if inspect.iscoroutinefunction(function) else guarded))

        return decorate

    async def asubmit(self, call: Call, action_id: str | None = None) -> Action:
        """Submits and does not wait. Nothing is withdrawn for you: that is `cancel`."""
        envelope = call.envelope(action_id or uuid4().hex)
        await self._reopen_if_enforced()
        return Action.read(await self._wire.request("POST", "actions", envelope), envelope["actionId"])

    async def apoll(self, action_id: str, seconds: float = POLL) -> Action:
        """The action once it is finished or claimable, or as it stands after `seconds`."""
        reply = await self._lifecycle.request_about_action("GET", route(action_id, "wait"), hold=seconds)
        return Action.read(reply, action_id)

    async def acancel(self, action_id: str) -> Action:
        reply = await self._lifecycle.request_about_action("POST", route(action_id, "cancel"))
        return Action.read(reply, action_id)

    async def aend(self) -> None:
        """Ends the session, which cancels whatever has not started."""
        self._lifecycle.reopener = None
        await self._wire.request("DELETE", "session")

    async def aclose(self) -> None:
        """Drops the connections. A session that this object opened without a `key` is ended first."""
        if self._opened:
            self._opened = False
            with suppress(errors.SaysoError):  # then it expires by itself
                await self._wire.request("DELETE", "session", deadline=time.monotonic() + WITHDRAWAL)
        self._lifecycle.drop_connections()

    def _pass_on_comments(self, action: Action) -> None:
        for comment in comments(action):
            try:
                self.on_comment(comment)
            except Exception:  # the action has run or is claimed, and the caller must still hear of that
                log.exception("on_comment raised")

    async def _travel(
        self, call: Call, action_id: str | None, timeout: float | None, **options: Any
    ) -> Action | Permit:
        envelope = call.envelope(uuid4().hex if action_id is None else action_id)
        deadline = _deadline(self.timeout if timeout is None else timeout)
        await self._reopen_if_enforced(deadline)
        return await Journey(self._wire, envelope, deadline, self.on_wait, **options).travel()

    open = staticmethod(blocking(aopen))
    connect = staticmethod(blocking(aconnect))
    approved = blocking(aapproved)
    operations = blocking(aoperations)
    call = blocking(acall)
    perform = blocking(aperform)
    claim = blocking(aclaim)
    report = blocking(areport)
    submit = blocking(asubmit)
    poll = blocking(apoll)
    cancel = blocking(acancel)
    end = blocking(aend)
    close = blocking(aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
