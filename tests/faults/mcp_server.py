"""The fault run's MCP server, as a program: `mcp_server.py LEDGER_URL [PORT]`. With no port it speaks stdio.

It passes each call on to the ledger, which outlives it. It imports little, because it is started often.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

WORDS = {name: {"type": "string"} for name in ("id", "verdict", "answer")}
TOOL = {"name": "write", "inputSchema": {"type": "object", "properties": WORDS, "required": list(WORDS)}}
OPENED = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "ledger", "version": "1"},
}


def respond(message):
    """Gives the planned answer and the reply."""
    answer, reply = "ok", {"error": {"code": -32601, "message": "Method not found"}}
    if message["method"] == "initialize":
        reply = {"result": OPENED}
    elif message["method"] == "tools/list":
        reply = {"result": {"tools": [TOOL]}}
    elif message["method"] == "tools/call":
        arguments = message["params"]["arguments"]
        with build_opener(ProxyHandler({})).open(
            f"{sys.argv[1]}/effects", json.dumps(arguments).encode()
        ) as got:
            answer = json.load(got)
        content = [{"type": "text", "text": f"Wrote {arguments['id']}."}]
        reply = {"result": {"content": content, "isError": answer not in ("ok", "slow")}}
    return answer, json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode()


def serve_stdio():
    # Like a browser, this helper does not end with the server that started it.
    subprocess.Popen(["sleep", "3600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def handle(message):
        answer, reply = respond(message)
        if answer.startswith("crash"):
            os._exit(1)
        if answer != "drop":
            os.write(1, reply + b"\n")

    for message in map(json.loads, sys.stdin):
        if "id" in message:
            threading.Thread(target=handle, args=[message], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    sessions = set()  # a restart forgets them

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = self.headers["Mcp-Session-Id"]
        if message["method"] == "initialize":
            self.sessions.add(session := uuid4().hex)
        if session not in self.sessions:
            self.reply(404 if session else 400)
        elif "id" not in message:
            self.reply(202)
        else:
            answer, reply = respond(message)
            if status := {"refuse": 403, "crash_before": 500, "crash_after": 500}.get(answer):
                self.reply(status)
            elif answer != "drop":
                self.reply(200, reply, {"Content-Type": "application/json", "Mcp-Session-Id": session})

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    if sys.argv[2:]:
        Server(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
    else:
        serve_stdio()
