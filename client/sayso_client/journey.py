"""One call, from its envelope to its outcome or to the right to run it."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from .actions import Action, Permit
from .errors import Expired, Refused, Rejected, SaysoError, Unavailable, Unknown, nonsense
from .waiting import blocking, pause, start
from .wire import Trace, Wire

POLL = 25  # seconds: less than proxies commonly allow a silent request
WITHDRAWAL = 5  # the seconds that a caller who has given up may still be kept
NOT_RUN = "The caller gave up before it ran the tool."


def route(action_id: str, verb: str = "") -> str:
    return f"actions/{quote(action_id, safe='')}/{verb}".rstrip("/")


class Journey:
    def __init__(
        self,
        wire: Wire,
        envelope: dict[str, Any],
        deadline: float,
        on_wait: Callable[[str], object],
        *,
        claims: bool = False,
        revision: Callable[[], str] | None = None,
        amendable: bool = True,
    ) -> None:
        self.amendable = amendable
        self.wire, self.envelope, self.on_wait, self.revision = wire, envelope, on_wait, revision
        self.deadline = deadline  # on the monotonic clock
        # New for every journey, so that a repeated call can never pass for the claimant.
        self.claim_id = secrets.token_urlsafe(24) if claims else ""
        self.id: str = envelope["actionId"]
        self.seen: Action | None = None
        self.trace = Trace()

    async def travel(self) -> Action | Permit:
        """A finished action, in whatever state, or a permit."""
        try:
            return await self._advance()
        except BaseException as error:
            if not self.trace.sent or (isinstance(error, Refused) and not self.seen):
                raise
            # On a thread that outlives a second Ctrl-C or cancellation.
            withdrawal = start(blocking(self._withdraw), daemon=False)
            if not isinstance(error, GeneratorExit):
                await pause(WITHDRAWAL + 1, withdrawal)
            if not isinstance(error, SaysoError):
                raise
            return self._after(error, withdrawal.result() if withdrawal.done() else None)

    async def _advance(self) -> Action | Permit:
        headers = {"Sayso-Claim-Id": self.claim_id} if self.claim_id else None
        reply = await self._ask("POST", "actions", self.envelope, headers=headers, trace=self.trace)
        action, link_shown = self._see(reply), ""
        if self.claim_id and reply.get("claimed") is True:
            return self._permit(action)
        while action.replaced_by or not action.finished:
            if time.monotonic() >= self.deadline:
                raise Expired("timeout", "The caller's time ran out, so the action was withdrawn.")
            if action.replaced_by:
                self.id = action.replaced_by
                action = self._see(await self._ask("GET", route(self.id)))
                if not self.amendable:
                    raise Rejected(
                        "amended", "This tool cannot take them by itself. Call it again with them.", action
                    )
            elif action.state == "approved" and action.runner == "caller":
                if permit := await self._claim():
                    return permit
                action = await self._poll(action, POLL)
            else:
                if action.state == "validated" and link_shown != action.id:
                    link_shown = action.id
                    self.on_wait(action.review_url)
                # A long-poll would not return when the checks pass and the card appears.
                action = await self._poll(action, 0.25 if action.state == "proposed" else POLL)
        return action

    async def _poll(self, last: Action, seconds: float) -> Action:
        began = time.monotonic()
        hold = max(0, min(seconds, self.deadline - began))
        action = self._see(await self._ask("GET", route(self.id, "wait"), hold=hold))
        if action == last:  # a gateway that never holds a poll must not be hammered
            await pause(max(0, began + 0.2 - time.monotonic()))
        return action

    async def _claim(self) -> Permit | None:
        if not self.claim_id:
            message = f"Sayso does not run {self.envelope['operation']}: its caller does. Use `guard`."
            raise Refused("caller_runs_it", message)
        body = {"claimId": self.claim_id, "revision": self.revision() if self.revision else None}
        try:
            return self._permit(self._see(await self._ask("POST", route(self.id, "claim"), body)))
        except Refused:
            if self._see(await self._ask("GET", route(self.id))).state == "approved":
                raise
            return None  # denied at the last moment, or claimed by a twin of this call

    def _permit(self, action: Action) -> Permit:
        if (action.state, action.runner) != ("executing", "caller"):
            raise nonsense(f"it grants a claim on an action that is {action.state}")
        return Permit(action, self.claim_id)

    def _see(self, reply: Any) -> Action:
        action = Action.read(reply, self.id)
        amended = action.id != self.envelope["actionId"] and action.replaces
        if action.operation != self.envelope["operation"] or not (
            amended or action.arguments == self.envelope["arguments"]
        ):
            raise nonsense("it is about another call")
        self.seen = action
        return action

    async def _ask(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        # The extra second lets a poll that was held until the deadline come back.
        return await self.wire.request(method, path, body, deadline=self.deadline + 1, **options)

    async def _withdraw(self) -> Action | None:
        """Leaves nothing behind that could still start. Gives the action as it then stands, if it can."""
        self.deadline = time.monotonic() + min(WITHDRAWAL, self.wire.reply_timeout) - 1
        with suppress(SaysoError):
            if not self.seen:
                # The submission may still be on its way. Taking its id first makes it bounce.
                with suppress(Refused):
                    await self._ask("POST", "actions", {**self.envelope, "expiresAt": "2000-01-01T00:00:00Z"})
            while True:
                with suppress(Refused):
                    return self._see(await self._ask("POST", route(self.id, "cancel")))
                action = self._see(await self._ask("GET", route(self.id)))
                if not action.replaced_by or time.monotonic() > self.deadline:
                    break
                self.id = action.replaced_by
            if action.state == "executing" and self.claim_id:
                body = {"claimId": self.claim_id, "state": "failed", "noEffect": True, "result": NOT_RUN}
                with suppress(Refused):  # unless the claim is another's
                    return self._see(await self._ask("POST", route(self.id, "result"), body))
            return action
        return None

    def _after(self, error: SaysoError, action: Action | None) -> Action:
        """What to tell a caller who had to give up. Never "nothing ran", unless that is certain."""
        if action and action.result == NOT_RUN:
            raise error
        if action and action.finished:
            if action.state not in ("cancelled", "expired"):
                return action
            raise type(error)(error.code, error.message, action) from None
        runs_here = self.seen.runner == "caller" if self.seen else bool(self.claim_id)
        if runs_here and not (action and action.state == "executing"):
            raise error
        cause = error.message if isinstance(error, Unavailable | Refused) else "The caller's time ran out."
        message = f"{cause} The action {self.id} could not be withdrawn."
        raise Unknown(error.code, message, action or self.seen) from None
