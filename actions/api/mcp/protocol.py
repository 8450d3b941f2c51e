"""The MCP SDK, which checks each message against its protocol revision and answers it.

It runs on the request's own thread and keeps nothing. Its answer to `tools/list` or `tools/call` has an empty
result, which the view fills in. Importing the SDK takes a second, so nothing imports this file at start-up.
"""

import asyncio
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import methods
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

REVISION_HEADER = "MCP-Protocol-Version"


async def _no_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[])


async def _no_content(context: object, params: object) -> types.CallToolResult:
    return types.CallToolResult(content=[])


SERVER = Server(
    "sayso",
    on_list_tools=_no_tools,
    on_call_tool=_no_content,
    get_tool_input_schema=lambda name: None,  # Sayso reads arguments from the body, and never from headers
)


def answer(request: HttpRequest, message: Any) -> HttpResponse:
    """`message` is the request's body, parsed."""
    if _is_plain_call(message, request.headers.get(REVISION_HEADER)):
        return JsonResponse({"jsonrpc": "2.0", "id": message["id"], "result": {}})
    return _through_transport(request)


def _is_plain_call(message: Any, revision: str | None) -> bool:
    """In these revisions the SDK's transport adds nothing to a valid call but 2 ms, a tenth of its time."""
    if revision not in HANDSHAKE_PROTOCOL_VERSIONS:
        return False
    try:
        call = types.JSONRPCRequest.model_validate(message)
        if call.method == "tools/call":
            methods.validate_client_request(call.method, revision, call.params)
    except ValueError:
        return False
    return call.method == "tools/call"


def _through_transport(request: HttpRequest) -> HttpResponse:
    response = HttpResponse()
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in request.headers.items()]
    scope = {"type": "http", "method": request.method, "path": request.path, "headers": headers}

    incoming: asyncio.Queue[Any] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": request.body})

    async def send(message: Any) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            if name != b"content-length":
                response[name.decode().title()] = value.decode()
        response.write(message.get("body", b""))

    async def exchange() -> None:
        manager = StreamableHTTPSessionManager(SERVER, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, incoming.get, send)

    asyncio.run(exchange())
    return response


def is_tool_result(result: dict[str, Any], revision: str | None) -> bool:
    """Whether a client that speaks this revision can read it. `revision` is from the request's header."""
    whole = {"resultType": "complete", **result}
    try:
        methods.validate_server_result("tools/call", revision or types.DEFAULT_NEGOTIATED_VERSION, whole)
    except ValueError:
        return False
    return True
