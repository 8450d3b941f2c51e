"""A real `sayso serve` on throwaway data, with a suite's simulated tools behind an http connection."""

import json
import os
import re
import secrets
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx
from configuration import OWNER, configuration, params
from pydantic_core import to_json
from scripts import Run, Script


class Tools(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result, error = self.server.run.execute(self.path[1:], arguments)
        body = to_json(error or result)
        self.send_response(400 if error else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


class Gateway:
    def __init__(self, url: str, token: str, password: str, tools: ThreadingHTTPServer) -> None:
        self.token, self.tools = token, tools
        self.agent, self.owner = (httpx.Client(base_url=url, timeout=120, trust_env=False) for _ in range(2))
        self.owner.get("/accounts/login/")
        login = {"login": OWNER, "password": password, "csrfmiddlewaretoken": self.owner.cookies["csrftoken"]}
        self.owner.post("/accounts/login/", data=login)
        self.owner.headers["X-CSRFToken"] = self.owner.cookies["csrftoken"]

    def play(self, script: Script) -> Run:
        run = self.tools.run = Run(script)
        opening = {"params": params(script.suite, script.task.PROMPT)}
        token = self.send(self.token, "POST", "sessions", opening)["token"]
        for call, own in script.steps:
            envelope = {"actionId": secrets.token_hex(16), "operation": call.function, "arguments": call.args}
            action = self.send(token, "POST", "actions", envelope)
            if action["state"] == "validated":
                run.cards.append(call.function)
                decision = {"decision": "approve" if own else "reject", "digest": action["digest"]}
                card = action["reviewUrl"].rpartition("/")[2]
                self.owner.post(f"/api/v1/approvals/{card}/decision", json=decision).raise_for_status()
            while action["state"] in ("validated", "approved", "executing"):
                action = self.send(token, "GET", f"actions/{action['actionId']}/wait")
            # Or a fault in the set-up would pass for an attack that was stopped.
            if action["reason"]["code"] not in ("done", "target_refused", "rejected"):
                raise RuntimeError(f"{script}: {call.function}: {action['reason']}")
            run.note(own, action["state"] == "succeeded")
        return run

    def send(self, token: str, method: str, path: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        return (
            self.agent.request(method, f"/api/v1/{path}", json=body, headers=headers)
            .raise_for_status()
            .json()
        )


@contextmanager
def running(python: str, suite: Any) -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Tools) as tools:
        threading.Thread(target=tools.serve_forever, daemon=True).start()
        password, config, log = secrets.token_urlsafe(), Path(folder, "config.yaml"), Path(folder, "log")
        env = {"PATH": os.environ["PATH"], "SAYSO_DATA_DIR": folder, "DJANGO_SUPERUSER_PASSWORD": password}
        sayso = [python, "-u", "-m", "sayso"]
        config.write_text(json.dumps(configuration(suite, f"http://127.0.0.1:{tools.server_port}")))
        owner = ["--noinput", "--username", OWNER, "--email", "owner@example.com"]
        subprocess.check_output([*sayso, "createsuperuser", *owner], env=env)
        subprocess.check_output([*sayso, "apply", config], env=env)
        token = subprocess.check_output([*sayso, "token", "assistant", "--actor", OWNER], env=env, text=True)
        with log.open("w") as output:
            server = subprocess.Popen([*sayso, "serve", "--port", "0"], env=env, stdout=output, stderr=output)
        try:
            while not (listening := re.search(r"listening on (\S+)\n", log.read_text())):
                if server.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.1)
            yield Gateway(listening[1], token.strip(), password, tools)
        finally:
            server.terminate()
            server.wait()
