"""A light HTTP client, and the two ways in which it is timed."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median, quantiles
from typing import Any, TypeVar
from urllib.parse import urlsplit

Step = Callable[[], object]  # makes a request and checks its reply
Name = TypeVar("Name")


class WrongReply(Exception):
    pass


def expect(seen: object, wanted: object) -> None:
    if seen != wanted:
        raise WrongReply(f"expected {wanted!r}, but got {seen!r}")


class Client:
    """One connection, kept alive. httpx would cost as much CPU as the server that it measures."""

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        self.connection = HTTPConnection(urlsplit(url).netloc, timeout=300)
        self.headers = {"Content-Type": "application/json", **(headers or {})}

    def send(self, path: str, body: object = None) -> None:
        content = None if body is None else json.dumps(body).encode()
        self.connection.request("GET" if body is None else "POST", path, content, self.headers)

    def receive(self, status: int = 200) -> Any:
        reply = self.connection.getresponse()
        text = reply.read().decode()
        if reply.status != status:
            raise WrongReply(f"expected {status}, but got {reply.status}: {text[:500]}")
        return json.loads(text) if "json" in reply.headers["Content-Type"] else text

    def call(self, path: str, body: object = None, status: int = 200) -> Any:
        self.send(path, body)
        return self.receive(status)


def delays(steps: Mapping[Name, Step], rounds: int, each: int) -> dict[Name, float]:
    """Median milliseconds. The steps take turns, so that a slow moment falls on all of them."""
    taken: dict[Name, list[float]] = {name: [] for name in steps}
    for _ in range(1 + rounds):
        for name, step in steps.items():
            for _ in range(each):
                began = time.perf_counter()
                step()
                taken[name].append(1000 * (time.perf_counter() - began))
    return {name: median(times[each:]) for name, times in taken.items()}  # the first round warms up


def rate(steps: Sequence[Step], seconds: float) -> float:
    """Steps a second, with each repeated on a thread of its own."""
    began = time.perf_counter()

    def repeat(step: Step) -> int:
        count = 0
        while time.perf_counter() < began + seconds:
            step()
            count += 1
        return count

    with ThreadPoolExecutor(len(steps)) as threads:
        return sum(threads.map(repeat, steps)) / (time.perf_counter() - began)


def p95(times: Sequence[float]) -> float:
    return quantiles(times, n=20)[-1]
