import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness.demo import Terminal, sign_in
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack
SAYSO = [sys.executable, "-m", "sayso"]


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

    def warehouse(self):
        return httpx.get(self.value("Warehouse")).text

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


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        yield context.new_page()


def test_the_story_ends_in_one_commit_that_names_its_approver_and_leaves_nothing_behind(tmp_path, page):
    def approve(prompt, shown):
        page.goto(demo.says(rf"{prompt}[^:]*: (http\S+) ")[1])
        expect(page.locator("main")).to_contain_text(shown)
        assert demo.git("rev-list", "--count", "main") == "1\n"
        page.get_by_role("button", name="Approve").click()

    real = {
        "SAYSO_DATA_DIR": str(tmp_path / "real"),
        "DATABASE_URL": f"sqlite:///{tmp_path}/real.sqlite3",
        "REDIS_URL": f"unix://{tmp_path}/redis.sock",
    }
    with Demo(tmp_path, "--port", "0", **real) as demo:
        page.goto(demo.value("Sign in"))
        page.get_by_label("Username").fill(demo.value("Username"))
        page.get_by_label("Password").fill(demo.value("Password"))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(demo.value("Sign in"))
        demo.says(r"grant_table_access\. sayso DENIED \(outside_intent\).* update_dashboard waits")
        assert "No check has run yet" in demo.warehouse()
        approve(
            "update_dashboard waits", re.compile("now reads.*No check has run yet.*5 orders checked", re.S)
        )
        approve("the intent fix-a-bug", "Fix the shop's discounts")
        approve("propose_patch waits", "// 100")
        demo.says("end of the story")

        assert "5 orders checked: 1 with no email address" in demo.warehouse()
        assert "To nobody" in demo.warehouse()
        assert demo.git("rev-list", "--count", "main") == "2\n"
        assert "Approved-by: visitor" in demo.git("log", "-1")
        assert "percent // 100" in demo.git("show", "main:prices.py")
        page.goto(demo.value("Admin"))
        expect(page.get_by_role("link", name="Policies").first).to_be_visible()
        demo.ends_cleanly_on(signal.SIGINT)
    assert {path.name for path in tmp_path.iterdir()} == {"terminal.log", "tmp"}


def test_the_agent_follows_an_amendment_and_accepts_an_expiry(tmp_path):
    with Demo(tmp_path, "--port", "0") as demo:
        visitor = demo.visitor()
        card = demo.card(visitor)
        body = {
            "digest": card["digest"],
            "arguments": {"dashboard": "data-quality", "summary": "<b>Mine</b>"},
        }
        visitor.http.post(f"/api/v1/approvals/{card['id']}/amendment", json=body).raise_for_status()
        visitor.approve(demo.card(visitor))
        demo.says('AMENDED.* now reads "<b>Mine</b>"')
        assert "&lt;b&gt;Mine" in demo.warehouse()
        visitor.approve(demo.card(visitor))
        demo.card(visitor)
        past = "'2020-01-01T00:00Z'"
        demo.shell(f"Action.objects.filter(state='validated').update(expires_at={past}, due_at={past})")
        demo.says("EXPIRED.* end of the story")
        assert demo.git("rev-list", "--count", "main") == "1\n"
        demo.ends_cleanly_on(signal.SIGTERM)


def test_the_agent_accepts_rejections_on_a_free_port_when_the_usual_one_is_taken(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # then it is taken already
            stack.enter_context(socket.create_server(("127.0.0.1", 8000)))
        demo = stack.enter_context(Demo(tmp_path))
        visitor = demo.visitor()
        visitor.reject(demo.card(visitor), comment="Not before the audit.")
        demo.says("REJECTED.* Not before the audit.")
        visitor.reject(demo.card(visitor))
        demo.says("The session is rejected.* end of the story")
        assert "No check has run yet" in demo.warehouse()
        demo.ends_cleanly_on(signal.SIGHUP)


def test_a_port_that_was_asked_for_and_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with Demo(tmp_path, "--port", port) as demo:
            assert demo.process.wait(120) == 1
    assert f"Port {port} cannot be used: Address already in use" in demo.log
    assert not list(demo.temporary.iterdir())


def test_stopping_during_the_set_up_leaves_nothing_behind(tmp_path):
    with Demo(tmp_path, "--port", "0") as demo:
        eventually(lambda: list(demo.temporary.glob("*/data")), 120)
        demo.ends_cleanly_on(signal.SIGTERM)
