"""Keeps track of the fault run's MCP servers: the one over HTTP, and those that the workers start."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.harness import process_table
from tests.harness.services import Service

PROGRAM = [sys.executable, "-I", "-S", str(Path(__file__).with_name("mcp_server.py"))]


class OverHttp(Service):
    crash = signal.SIGKILL

    def __init__(self, ledger_url):
        super().__init__()
        self.ledger_url, self.url = ledger_url, f"http://127.0.0.1:{self.port}/mcp"

    def command(self):
        return [*PROGRAM, self.ledger_url, str(self.port)]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class OverStdio:
    def __init__(self, ledger_url, folder):
        self.command, self.folder, self.seen = [*PROGRAM, ledger_url], folder.resolve() / "servers", []
        self.folder.mkdir()

    def note_children(self, worker):
        """Before it ends, since they can no longer be found by their parent afterwards."""
        children = process_table.descendants(worker.process.pid)
        self.seen += children
        return children

    def kill(self, workers):
        """Only the servers themselves. Their guards and helpers are for Sayso to end."""
        children = [child for worker in workers for child in self.note_children(worker)]
        servers = [each for each in children if each.command == self.command]
        kill(servers)
        return len(servers)

    def kill_leftovers(self, seconds):
        """Gives the command of each process that has not ended by itself in that time."""
        deadline = time.monotonic() + seconds
        while (left := self.running()) and time.monotonic() < deadline:
            time.sleep(0.2)
        kill(left)
        return [" ".join(each.command) for each in left]

    def running(self):
        # The folder gives away what a server started, even if that server crashed before anyone saw it.
        here = [each for each in process_table.running() if each.directory == str(self.folder)]
        return list({each.pid: each for each in here + process_table.survivors(self.seen)}.values())


def kill(processes):
    for each in processes:
        with suppress(ProcessLookupError):
            os.kill(each.pid, signal.SIGKILL)
