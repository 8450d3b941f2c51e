"""The database that the fault run changes. Its table has no key, so a doubled change shows as two rows."""

import re
import socket
import socketserver
import threading
import time
from contextlib import suppress

import psycopg

from tests.faults.ledger import Delivery

CHANGE = "books_change"
INSERT = "INSERT INTO entries (label, verdict) VALUES ($1, $2)"
SCHEMA = """
CREATE TABLE entries (label text, verdict text, at timestamptz DEFAULT now());
CREATE ROLE {0} LOGIN PASSWORD '{0}';
GRANT SELECT, INSERT ON entries TO {0};
"""
LABEL = re.compile(rb"<([\w-]+) (\w+)>")  # an action's id and its planned answer
COMMIT = b"Q\0\0\0\x0bCOMMIT\0"
CUT_BEFORE, CUT_AFTER = ("refuse", "crash_before"), ("fail_after", "drop", "crash_after")


class Books(socketserver.ThreadingTCPServer):
    """A relay to PostgreSQL, which delays or cuts an action's first COMMIT as planned."""

    daemon_threads = True
    request_queue_size = 128
    slow = 0.7  # seconds

    def __init__(self, postgres):
        super().__init__(("127.0.0.1", 0), Relay)
        self.postgres, self.admin_url = postgres, postgres.create()
        self.password = name = self.admin_url.rpartition("/")[2]  # also that of its role
        self.url = f"postgresql://{name}@127.0.0.1:{self.server_address[1]}/{name}"
        self.first_commits = {}  # by id, the answer that each got
        with psycopg.connect(self.admin_url) as admin:
            admin.execute(SCHEMA.format(name))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    @property
    def cut(self):
        return [name for name, answer in self.first_commits.items() if answer in CUT_BEFORE + CUT_AFTER]

    def deliveries(self):
        """One for each row that was committed."""
        found, clock = {}, time.time() - time.monotonic()
        with psycopg.connect(self.admin_url) as admin:
            for label, verdict, at in admin.execute("SELECT * FROM entries ORDER BY at"):
                arguments = {"sql": INSERT, "params": [label, verdict]}
                name = LABEL.fullmatch(label.encode())[1].decode()
                found.setdefault(name, []).append(Delivery(at.timestamp() - clock, "", arguments, acted=True))
        return found

    def close(self):
        self.shutdown()
        self.server_close()


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.postgres.port)) as database,
        ):
            for each in (database, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_replies, args=[database], daemon=True).start()
            try:
                self.pass_requests(database)
            finally:
                database.shutdown(socket.SHUT_WR)

    def pass_requests(self, database):
        name = answer = None
        while data := self.request.recv(65536):
            if label := LABEL.search(data):
                name, answer = label[1].decode(), label[2].decode()
            if data == COMMIT and name not in self.server.first_commits:
                self.server.first_commits[name] = answer
                time.sleep(self.server.slow if answer == "slow" else 0.02)
                if answer in CUT_BEFORE:
                    return
                if answer in CUT_AFTER:
                    self.request.shutdown(socket.SHUT_RDWR)
            database.sendall(data)

    def pass_replies(self, database):
        with suppress(OSError):
            while data := database.recv(65536):
                self.request.sendall(data)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
