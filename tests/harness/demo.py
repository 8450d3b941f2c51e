"""`sayso demo` as a visitor meets it: a terminal to read, and a login."""

import re
import subprocess

import httpx

from tests.harness.gateway import NO_TLS, Person
from tests.harness.waiting import eventually


class Terminal:
    """A command that keeps running, with exactly this environment."""

    def __init__(self, command, folder, env):
        self.log_file = folder / "terminal.log"
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self.log_file.read_text()

    def says(self, pattern):
        """Where the lines break does not matter."""

        def look():
            running = self.process.poll() is None
            match = re.search(pattern, re.sub(r"\s+", " ", self.log))
            assert match or running, self.log
            return match

        return eventually(look, 120)

    def value(self, label):
        return self.says(rf"{label} (\S+) ")[1]


def sign_in(url, name, password):
    http = httpx.Client(base_url=url, timeout=60, verify=NO_TLS, headers={"Connection": "close"})
    http.get("/accounts/login/").raise_for_status()
    form = {"login": name, "username": name, "password": password}
    reply = http.post("/accounts/login/", data=form, headers={"X-CSRFToken": http.cookies["csrftoken"]})
    assert reply.status_code == 302, reply.text
    http.headers["X-CSRFToken"] = http.cookies["csrftoken"]
    return Person(http)
