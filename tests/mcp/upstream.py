"""A scripted MCP server, over HTTP or (run as a program) over stdio. Only the far end is played here."""

import json
import os
import signal
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
NOTE = {"name": "note", "description": "Take a note", "inputSchema": SCHEMA}


def said(text, **fields):
    return {"result": {"content": [{"type": "text", "text": text}], **fields}}


def answer(message, tools, call):
    if "id" not in message:
        return None
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if message["method"] == "initialize":
        info = {"name": "scripted", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}}
    elif message["method"] == "tools/list":
        start = int((message.get("params") or {}).get("cursor", 0))
        more = {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
        reply = {"result": {"tools": tools[start : start + 2], **more}}
    elif message["method"] == "tools/call":
        reply = call(message["params"])
    return {"jsonrpc": "2.0", "id": message["id"], **reply} if isinstance(reply, dict) else reply


class OverHttp:
    """`reply` is what a call gets: the fields of a JSON-RPC answer, or a reply of the harness's Target."""

    def __init__(self, target):
        self.target, self.tools, self.calls, self.reply = target, [NOTE], [], said("noted")
        target.replies += [self.respond] * 1000

    def respond(self, request):
        reply = answer(json.loads(request.body), self.tools, self.call)
        if isinstance(reply, dict):
            return 200, reply, {"Content-Type": "application/json"}
        return reply or (202, b"")

    def call(self, params):
        self.calls.append(params)
        return self.reply


def act(params):
    order = params["arguments"].get("text")
    if order == "crash":
        os._exit(1)
    if order == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    return said("noted", structuredContent=dict(os.environ))


if __name__ == "__main__":
    Path("pid").write_text(str(os.getpid()))
    print(f"starting with {os.environ.get('KEY')}", flush=True)
    print(f"starting with {os.environ.get('KEY')}", file=sys.stderr, flush=True)
    for line in [] if "--broken" in sys.argv else sys.stdin:
        if reply := answer(json.loads(line), [NOTE], act):
            print(json.dumps(reply), flush=True)
