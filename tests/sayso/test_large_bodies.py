"""A client with no login sends 200 MB, and goes on sending after it is refused."""

import re
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

MB = 2**20
PIECE = b"x" * MB


def counter(pid, file, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text())[1])


@pytest.mark.any_stack
@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's /proc to watch the server")
@pytest.mark.parametrize(
    ("header", "piece"),
    [(f"Content-Length: {200 * MB}", PIECE), ("Transfer-Encoding: chunked", b"%x\r\n%b\r\n" % (MB, PIECE))],
    ids=["declared", "chunked"],
)
def test_200_mb_are_refused_without_being_taken_in(bare_gateway, server, header, piece):
    pid, address = server.process.pid, urlsplit(server.url)
    memory, written = counter(pid, "status", "VmRSS"), counter(pid, "io", "wchar")
    peak = memory
    with socket.create_connection((address.hostname, address.port), 60) as client:
        client.sendall(f"POST /api/v1/actions HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode())
        client.sendall(piece * 3)
        answer = client.recv(4096)
        with suppress(ConnectionError):  # the server hangs up after a while
            for _ in range(197):
                client.sendall(piece)
                peak = max(peak, counter(pid, "status", "VmRSS"))
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"2 MiB" in answer
    assert (peak - memory) * 1024 < 20 * MB
    assert counter(pid, "io", "wchar") - written < 5 * MB
    assert bare_gateway.http().get("/healthz").status_code == 200
