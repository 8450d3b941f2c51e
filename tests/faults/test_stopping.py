"""SIGTERM: what is under way is finished, and nothing new is begun."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect

from tests.faults.cluster import Cluster, company
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

PRICE = {"item": "tea", "price": 4}
ONE_NOTICE = """
from django.core.management import call_command
from approvals.models import Notifier
from approvals.notifications.outbox import notify

call_command("migrate")
Notifier.objects.create(name="chat", credential="SAYSO_CREDENTIAL_SLOW")
notify("Hello", "https://sayso.example.com/")
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, redis):
    """Redis with SQLite, which works as long as the processes share a data folder."""
    with company(tmp_path_factory.mktemp("stopping"), fresh=True, REDIS_URL=redis.url) as cluster:
        yield cluster


def refuses(address):
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) != 0


def test_a_web_process_closes_websockets_answers_long_polls_and_finishes_requests(cluster):
    web, agent = cluster.web(), cluster.session()
    card, address = agent.submit("set_price", PRICE), urlsplit(cluster.url)
    headers = {"Authorization": f"Bearer {agent.token}", "Content-Type": "application/json"}
    poll, upload = (HTTPConnection(address.netloc, timeout=60) for _ in range(2))
    poll.request("GET", f"/api/v1/actions/{card['actionId']}/wait?timeout=300", headers=headers)
    body = json.dumps({"actionId": "late", "operation": "set_price", "arguments": PRICE}).encode()
    upload.request("POST", "/api/v1/actions", body[:5], headers | {"Content-Length": len(body)})
    cookie = {"Cookie": f"sessionid={cluster.cookies('ben')['sessionid']}"}
    with connect(
        f"ws://{address.netloc}/ws/approvals/", origin=cluster.url, additional_headers=cookie, open_timeout=60
    ) as inbox:
        inbox.recv(60)  # by now the server has read the other two
        web.process.terminate()
        eventually(lambda: inbox.close_code)
    assert json.load(poll.getresponse())["state"] == "validated"
    eventually(lambda: refuses(address))
    upload.send(body[5:])
    assert upload.getresponse().status == 201
    assert web.process.wait(60) == 0
    assert "Traceback" not in web.log


def test_a_worker_finishes_its_attempts_and_starts_no_more(cluster):
    worker = cluster.start("worker", SAYSO_THREADS_PER_CONNECTION="1")
    cluster.web()
    agent, release = cluster.session(), cluster.shop.hold()
    first = agent.submit("get_item", {"item": "first"})
    eventually(lambda: cluster.shop.received, 120)
    second = agent.submit("get_item", {"item": "second"})
    cluster.session("patcher").run("read_file", {}, resource="repo/a.txt")  # so `second` is in its lane

    worker.process.terminate()
    worker.says("Stopping")
    release.set()
    assert worker.process.wait(60) == 0
    assert [agent.get(each)["state"] for each in (first, second)] == ["succeeded", "approved"]
    assert len(cluster.shop.received) == 1


def test_a_notifier_that_never_finishes_its_answer_does_not_keep_the_process(tmp_path):
    """On a database of its own, since any other process's sweeper could take the notice."""
    with closing(Cluster(tmp_path)) as alone, socket.create_server(("127.0.0.1", 0)) as service:
        assert alone.run("shell", "-c", ONE_NOTICE).returncode == 0
        service.settimeout(60)
        server = alone.web(SAYSO_CREDENTIAL_SLOW=f"json://127.0.0.1:{service.getsockname()[1]}/?rto=3600")
        with service.accept()[0]:
            server.process.terminate()
            assert server.process.wait(60) == 0
        assert alone.sql("SELECT attempts FROM approvals_notice") == [(1,)]  # kept for the next worker
