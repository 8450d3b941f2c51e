"""`sayso demo` as a visitor meets it: a terminal to read, and a login."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx

from tests.harness.gateway import NO_TLS, Person
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

SAYSO = [sys.executable, "-m", "sayso"]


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


class Demo(Terminal):
    def __init__(self, folder, *arguments, **env):
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "TMPDIR": str(self.temporary)}
        super().__init__([*SAYSO, "demo", *arguments], folder, self.env | env)

    def visitor(self):
        return sign_in(self.value("listening on"), self.value("Username"), self.value("Password"))

    def card(self, visitor):
        """The one that waits, once the terminal has linked to it."""
        [card] = eventually(visitor.cards)
        self.says(card["reviewUrl"])
        return card

    def sign_in_on(self, page):
        page.goto(self.value("Sign in"))
        page.get_by_label("Username").fill(self.value("Username"))
        page.get_by_label("Password").fill(self.value("Password"))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(self.value("Sign in"))

    def totals(self):
        with closing(sqlite3.connect(self.value("Warehouse"))) as warehouse:
            return [total for (total,) in warehouse.execute("SELECT total FROM orders ORDER BY id")]

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.value("Repository"), *arguments], text=True)

    def shell(self, code):
        data = Path(self.value("Repository")).with_name("data")
        env = self.env | {"SAYSO_DATA_DIR": str(data)}
        subprocess.run([*SAYSO, "shell", "-c", code], env=env, check=True)

    def ends_cleanly_on(self, number):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log
        assert not re.search("Traceback|WARNING|ERROR", self.log), self.log
        assert not list(self.temporary.iterdir())


def sign_in(url, name, password):
    http = httpx.Client(base_url=url, timeout=60, verify=NO_TLS, headers={"Connection": "close"})
    http.get("/accounts/login/").raise_for_status()
    form = {"login": name, "username": name, "password": password}
    reply = http.post("/accounts/login/", data=form, headers={"X-CSRFToken": http.cookies["csrftoken"]})
    assert reply.status_code == 302, reply.text
    http.headers["X-CSRFToken"] = http.cookies["csrftoken"]
    return Person(http)
