"""The official TypeScript client drives Chromium through Sayso and Playwright's server."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest

from tests.faults.cluster import Cluster, kill
from tests.harness.process_table import descendants, survivors
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

MODULES = ROOT / ".runtimes/mcp/node_modules"
PAGE = b"""<!doctype html><link rel="icon" href="data:,"><h1>Not ordered</h1>
<button onclick="document.querySelector('h1').textContent = 'Ordered'; fetch('/order')">Order</button>"""
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LOST = "state of browser was lost"


class Agent:
    def __init__(self, process):
        self.process = process
        self.tools = {tool["name"] for tool in self.next_message()["tools"]}

    def next_message(self):
        return json.loads(self.process.stdout.readline())

    def start(self, tool, **arguments):
        call = {"name": f"browser_browser_{tool}", "arguments": arguments}
        print(json.dumps(call), file=self.process.stdin, flush=True)

    def result(self):
        while "content" not in (message := self.next_message()):
            pass  # progress
        assert not message.get("isError"), message
        return "\n".join(part["text"] for part in message["content"])

    def call(self, tool, **arguments):
        self.start(tool, **arguments)
        return self.result()


@pytest.fixture
def install(tmp_path, chromium_program):
    """Makes a Sayso that has examples/browser applied. No process runs yet."""
    if not MODULES.exists():
        pytest.skip("needs Playwright's MCP server and the TypeScript client (make runtimes)")
    # Chromium's sandbox does not start for root.
    options = {"browser": {"launchOptions": {"args": OFFLINE, "chromiumSandbox": False}}}
    (tmp_path / "playwright.json").write_text(json.dumps(options))
    text = (ROOT / "examples/browser/gateway.yaml").read_text()
    text = text.replace("[playwright-mcp,", f"[{MODULES}/.bin/playwright-mcp, --config, playwright.json,")
    text = text.replace("/usr/bin/chromium", shutil.which("chromium-headless-shell") or chromium_program)
    text = text.replace("type: mcp", f"type: mcp\n    env: {{HOME: {tmp_path}}}")
    with ExitStack() as stack:

        def install(**env):
            cluster = stack.enter_context(closing(Cluster(tmp_path, **env)))
            cluster.provision(text)
            imported = cluster.run("import-tools", "browser")
            assert imported.returncode == 0, imported.stderr
            assert "Skipped" not in imported.stdout + imported.stderr
            return cluster

        yield install


@pytest.fixture
def connect(tmp_path):
    with ExitStack() as stack:

        def connect(cluster, token):
            command = ["node", ROOT / "tests/mcp/typescript_client.cjs", f"{cluster.url}/mcp"]
            env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "NODE_PATH": MODULES, "TOKEN": token}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, env=env, **pipes))
            stack.callback(process.kill)
            return Agent(process)

        yield connect


def order_in_one_session(cluster, connect, shop):
    """Gives the agent that ordered."""
    shop.default = (200, PAGE, {"Content-Type": "text/html"})
    agent, alice = connect(cluster, cluster.token("surfer", "alice")), cluster.person("alice")
    assert agent.tools == {f"browser_browser_{each}" for each in ("navigate", "snapshot", "click")}
    assert LOST not in agent.call("navigate", url=shop.url)
    button = re.search(r'button "Order" \[ref=(\w+)\]', agent.call("snapshot"))[1]

    agent.start("click", element="The order button", target=button)
    [card] = eventually(alice.cards)
    assert card["reviewUrl"] in agent.next_message()["message"]
    assert [each.path for each in shop.received] == ["/"]
    alice.approve(card)
    agent.result()
    # The broker gives the workers tasks in turn, so some of these start at a worker that has no such page.
    for _ in range(6):
        page = agent.call("snapshot")
        assert 'heading "Ordered"' in page
        assert LOST not in page
    assert [each.path for each in shop.received] == ["/", "/order"]
    return agent


def check_that_another_session_sees_nothing(cluster, connect, shop, first):
    page = connect(cluster, cluster.session("surfer", "alice").token).call("snapshot")
    assert "about:blank" in page
    assert shop.url not in page
    assert 'heading "Ordered"' in first.call("snapshot")


def test_a_click_waits_for_a_person_and_only_its_session_sees_the_page(install, connect, shop):
    cluster = install()
    web = cluster.web()
    agent = order_in_one_session(cluster, connect, shop)
    check_that_another_session_sees_nothing(cluster, connect, shop, agent)
    children = descendants(web.process.pid)
    assert web.stop() == 0
    eventually(lambda: not survivors(children))


def test_two_workers_serve_one_browser_and_one_takes_over_when_the_other_is_killed(
    install, connect, shop, postgres, redis
):
    cluster = install(
        DATABASE_URL=postgres.create(), REDIS_URL=redis.url, SAYSO_LEASE_GRACE="5", SAYSO_SWEEP_INTERVAL="0.5"
    )
    workers = [cluster.start("worker") for _ in range(2)]
    cluster.web()
    for worker in workers:
        worker.says("worker is running")
    agent = order_in_one_session(cluster, connect, shop)
    [holder] = [each for each in workers if descendants(each.process.pid)]
    check_that_another_session_sees_nothing(cluster, connect, shop, agent)

    children = descendants(holder.process.pid)
    commands = [" ".join(each.command) for each in children]
    assert any("playwright-mcp" in each for each in commands)
    assert any("--type=renderer" in each for each in commands)
    kill(holder)
    eventually(lambda: not survivors(children))
    page = agent.call("snapshot")
    assert LOST in page
    assert "about:blank" in page
    assert LOST not in agent.call("navigate", url=shop.url)
