"""A far-end service on loopback. It records every request, and removes no duplicates."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # as a reply: close the connection without a word


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes


class Target(ThreadingHTTPServer):
    """`replies` are used up in order: (status, body[, headers]), DROP, or a function that gives one."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.replies = []
        self.default = (200, {"ok": True})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hold(self, reply=(200, {"ok": True})):
        """Keeps the next request waiting until the event that this returns is set."""
        release = threading.Event()
        self.replies.append(lambda request: release.wait(60) and reply)
        return release

    def close(self):
        with suppress(OSError):  # wakes the serving thread, which otherwise looks up twice a second
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body)
        reply = self.server.replies.pop(0) if self.server.replies else self.server.default
        self.server.received.append(request)
        reply = reply(request) if callable(reply) else reply
        if reply is DROP:
            return
        status, content, headers = (*reply, {})[:3]
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass
