"""What became of one request, beyond what the SDK returns or raises."""

from collections.abc import Awaitable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import anyio
from mcp import MCPError
from mcp.client import MCPMessage, SendNext

from actions.connectors.redaction import redact
from intents.engine.reasons import quoted

from . import messages

REFUSING_STATUSES = {
    401: "it does not accept the credential",
    403: "the credential does not allow this",
    429: "there were too many requests",
}
EMPTY_RESULT = {"content": [], "resultType": "complete"}


@dataclass
class Exchange:
    answered: bool = False
    result: Any = None  # as the server wrote it, whether or not it is valid
    error: BaseException | None = None
    status: int | None = None  # over HTTP
    unsent: bool = False  # certainly
    fault: str = ""  # the transport's own account, which says more than `error`

    async def make(self, request: Awaitable[object], deadline: float) -> None:
        """Awaits one of the SDK's requests until the deadline, on the clock of `time.monotonic`."""
        token = current_exchange.set(self)
        try:
            with anyio.fail_after(deadline - anyio.current_time()):
                await request
        except Exception as error:  # the SDK has no common base for what it raises
            self.error = error
        finally:
            current_exchange.reset(token)

    @property
    def cause(self) -> str:
        """Why there is no answer, fit for a message."""
        return self.described(quote_server=True)

    def described(self, quote_server: bool) -> str:
        error = self.error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.status in REFUSING_STATUSES:
            return f"HTTP {self.status}: {REFUSING_STATUSES[self.status]}"
        said = type(error).__name__
        if isinstance(error, MCPError):
            said = quoted(redact(error.message)) if quote_server else f"error {error.code}"
        return self.fault or (f"HTTP {self.status}: {said}" if (self.status or 0) >= 300 else said)


# The SDK sends each request in the context of the task that made it.
current_exchange: ContextVar[Exchange] = ContextVar("exchange")


async def keep_result(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Middleware. Left to itself, the SDK would refuse a whole result for one invalid part."""
    if exchange := current_exchange.get(None):
        exchange.status = None  # opening takes several requests, and the last one counts
    result = await call_next(message)
    if exchange is None or message.method not in ("tools/call", "tools/list"):
        return result
    exchange.answered, exchange.result = True, messages.result_of(result)
    if message.method == "tools/call":
        return EMPTY_RESULT
    # The SDK reads the schemas, to learn which arguments a server wants as headers too.
    match result:
        case {"tools": list(tools)}:
            return {**result, "tools": [*filter(None, map(_name_and_schema, tools))]}
    return result


def _name_and_schema(tool: Any) -> dict[str, Any] | None:
    match tool:
        case {"name": str(name), "inputSchema": {"type": "object"} as schema}:
            return {"name": name, "inputSchema": schema}
    return None
