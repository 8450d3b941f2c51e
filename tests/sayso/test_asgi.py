"""`sayso.asgi` under another server than `sayso serve`, with middleware that an operator has added."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.sync.client import connect

from tests.approvals.scenes import id_of, price
from tests.harness.gateway import Gateway
from tests.harness.processes import ROOT, environment
from tests.harness.waiting import eventually
from tests.mcp.caller import Caller, over_http, text_of

OPERATORS_SETTINGS = """
from sayso.settings import *

RESYNC_INTERVAL = 0.1  # no hint reaches this process from the tests' own server
MIDDLEWARE = [*MIDDLEWARE, "operators.stamp"]


def stamp(get_response):
    def respond(request):
        response = get_response(request)
        response["Seen"] = request.path
        return response

    return respond
"""


@pytest.fixture(scope="module")
def uvicorn(django_db_setup, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operator")
    (folder / "operators.py").write_text(OPERATORS_SETTINGS)
    env = environment(DJANGO_SETTINGS_MODULE="operators", PYTHONPATH=f"{ROOT}{os.pathsep}{folder}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "sayso.asgi:application", "--fd", str(listener.fileno())]
        process = subprocess.Popen(command, env=env, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    yield url
    process.kill()
    process.wait()


@pytest.fixture
def other(gateway, uvicorn):
    other = Gateway(uvicorn, gateway.folder)
    yield other
    other.close()


def test_it_can_be_imported_with_nothing_set_up():
    env = {name: value for name, value in environment().items() if name != "DJANGO_SETTINGS_MODULE"}
    script = "from sayso.asgi import application; print(callable(application))"
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "True\n"


def test_added_middleware_sees_agents_and_people(other):
    agent, ben = other.session(), other.person("ben")
    card = price(agent)
    wait = f"/api/v1/actions/{card['actionId']}/wait"
    replies = [agent.post("set_price", {}), agent.http.get(f"{wait}?timeout=0.2"), ben.http.get("/")]
    assert [each.headers["Seen"] for each in replies] == ["/api/v1/actions", wait, "/"]
    assert ["Content-Security-Policy" in each.headers for each in replies] == [False, False, True]


def test_a_card_reaches_a_socket_and_its_rejection_a_long_poll(other):
    agent, headers = other.session(), {"Cookie": f"sessionid={other.cookies('ben')['sessionid']}"}
    card, url = price(agent), f"{other.url.replace('http', 'ws')}/ws/approvals/"
    with connect(url, origin=other.url, additional_headers=headers, proxy=None) as inbox:
        assert json.loads(inbox.recv(30))["order"] == [id_of(card)]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.wait, card)
        other.person("ben").reject(card)
        assert waiting.result()["state"] == "rejected"


def test_a_body_over_the_limit_is_refused(other):
    reply = other.http().post("/api/v1/actions", content=b"x" * (2 * 2**20 + 1))
    assert (reply.status_code, reply.json()["code"]) == (413, "body_too_large")


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_an_mcp_call_is_held_and_answered(other, mode):
    ben = other.person("ben")
    with Caller(over_http(f"{other.url}/mcp", other.token()), mode=mode) as caller:
        request = caller.start("set_price", {"item": "tea", "price": 3})
        ben.reject(*eventually(ben.cards, 60), comment="Not today")
        assert "Not today" in text_of(request.result(60))
