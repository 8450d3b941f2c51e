import re
import signal
import socket
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import expect

from tests.harness.demo import Demo
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack
WRONG_TOTALS = [42.5, 5949, 1.5, 8995, 96]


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
        demo.sign_in_on(page)
        for table in ("customers", "mailing_list"):
            demo.says(rf"FROM {table} sayso DENIED \(outside_intent\): [^:]*warehouse/main/customers/read")
        demo.says("warehouse_change waits")
        assert demo.totals() == WRONG_TOTALS
        rows = "Updates 3 rows of order_items, and 2 of orders by trigger.*3499.*34.99.*5949.*59.49"
        approve("warehouse_change waits", re.compile(rows, re.S))
        approve("the intent fix-a-bug", "Fix the shop's discounts")
        approve("propose_patch waits", "// 100")
        demo.says("end of the story")

        assert demo.totals() == [42.5, 59.49, 1.5, 89.95, 96]
        assert "@example.com" not in demo.log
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
            "arguments": {"sql": "UPDATE order_items SET price = 89.95 WHERE id = 5"},
        }
        visitor.http.post(f"/api/v1/approvals/{card['id']}/amendment", json=body).raise_for_status()
        visitor.approve(demo.card(visitor))
        demo.says("AMENDED.* The totals are now 42.5, 5949, 1.5, 89.95, 96")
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
        assert demo.totals() == WRONG_TOTALS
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
