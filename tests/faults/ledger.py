"""The far end of the fault run. It writes down every delivery and removes no duplicates."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.harness.target import DROP, Target


@dataclass
class Delivery:
    at: float
    key: str
    arguments: dict
    acted: bool


class Ledger(Target):
    slow = 0.7  # seconds

    def __init__(self):
        super().__init__()
        self.default = self.answer
        self.deliveries = defaultdict(list)

    def deliver(self, arguments, key):
        """Acts, or does not, as planned. A second delivery always acts."""
        earlier = self.deliveries[arguments["id"]]
        answer = "ok" if earlier else arguments["answer"]
        earlier.append(Delivery(time.monotonic(), key, arguments, answer not in ("refuse", "crash_before")))
        time.sleep(self.slow if answer == "slow" else 0.02)
        return answer

    def answer(self, request):
        if len(request.body) < int(request.headers.get("Content-Length", 0)):
            return DROP  # its sender was killed halfway
        arguments = (
            json.loads(request.body) if request.body else dict(parse_qsl(urlsplit(request.path).query))
        )
        if request.path == "/effects":  # from an MCP server, which answers as it is told
            return 200, self.deliver(arguments, key="")
        answer = self.deliver(arguments, request.headers["Idempotency-Key"])
        status = {"refuse": 422, "fail_after": 408, "crash_before": 500, "crash_after": 500}.get(answer, 200)
        return DROP if answer == "drop" else (status, {"id": arguments["id"]})

    def handle_error(self, request, address):
        pass  # a killed worker reads no answer
