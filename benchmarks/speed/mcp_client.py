"""A light MCP client for Streamable HTTP, so that the time that is measured is the server's."""

import json
import time
from collections.abc import Mapping
from itertools import count
from typing import Any
from uuid import uuid4

from .wire import Client, WrongReply, expect

REVISION = "2025-11-25"


class McpClient(Client):
    def __init__(self, url: str, headers: Mapping[str, str], tool: str) -> None:
        super().__init__(url, {"Accept": "application/json, text/event-stream", **headers})
        self.tool, self.ids, self.used = tool, count(), time.monotonic()
        about = {"name": "benchmark", "version": "1"}
        opened = self.request("initialize", protocolVersion=REVISION, capabilities={}, clientInfo=about)
        self.headers["MCP-Protocol-Version"] = opened["protocolVersion"]
        self.post({"method": "notifications/initialized"}, 202)

    def echo(self) -> None:
        text = uuid4().hex
        result = self.request("tools/call", name=self.tool, arguments={"text": text})
        expect((result.get("isError", False), [part["text"] for part in result["content"]]), (False, [text]))

    def request(self, method: str, **params: object) -> Any:
        number = next(self.ids)
        body = self.post({"id": number, "method": method, "params": params}, 200)
        if not body.startswith("{"):  # a stream of events, of which the reply is the last
            body = body.rpartition("data:")[2]
        reply = json.loads(body)
        expect((reply["id"], reply.get("error")), (number, None))
        return reply["result"]

    def post(self, message: dict[str, object], status: int) -> str:
        if time.monotonic() - self.used > 4:  # uvicorn hangs up on a connection that is idle for 5 s
            self.connection.close()
        self.send("/mcp", {"jsonrpc": "2.0", **message})
        reply = self.connection.getresponse()
        body, self.used = reply.read().decode(), time.monotonic()
        if reply.status != status:
            raise WrongReply(f"expected {status}, but got {reply.status}: {body[:500]}")
        if session := reply.headers["Mcp-Session-Id"]:
            self.headers["Mcp-Session-Id"] = session
        return body
