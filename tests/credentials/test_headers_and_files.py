import json
import os
import random
import subprocess
import sys
from base64 import b64encode, encodebytes
from urllib.parse import quote

import pytest

from actions.connectors import credentials, redaction
from approvals.models import Notice, Notifier
from approvals.notifications.delivery import send
from sayso.monitoring import doctor
from tests.harness.gateway import outcome
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack
MOUNTED = "SAYSO_CREDENTIAL_MOUNTED"


def test_a_file_is_sent_and_rotated_without_a_restart_and_both_values_are_redacted(
    gateway, shop, shop_with, mount
):
    shop_with(headers={"X-Api-Key": MOUNTED, "X-Version": "2026-01"})
    shop.default = lambda request: (200, [each.headers["X-Api-Key"] for each in shop.received])
    agent = gateway.session()
    for key in ("first-key-4711", "second-key-4711"):
        mount(f"{key}\n")
        result = agent.run("get_item", {"item": "a"})["result"]
        assert (shop.received[-1].headers["X-Api-Key"], shop.received[-1].headers["X-Version"]) == (
            key,
            "2026-01",
        )
    assert result["body"] == ["[redacted]"] * 2


def test_a_name_in_an_operations_headers_is_filled_in_and_a_missing_one_sends_nothing(gateway, shop, mount):
    headers = {"X-Api-Key": MOUNTED}
    operation = {"name": "get_item", "description": "Get", "connection": "shop", "request": "POST /items"}
    operation |= {"resource": "items/a", "side_effect": "Gets", "headers": headers}
    gateway.apply(json.dumps({"operations": [operation]}))
    action = gateway.session().run("get_item", {})
    assert (*outcome(action), action["counted"], shop.received) == ("failed", "unreachable", False, [])
    assert "SAYSO_CREDENTIAL_MOUNTED_FILE names cannot be used: No such file" in action["reason"]["message"]
    mount("operation-key-4711")
    assert gateway.session().run("get_item", {})["state"] == "succeeded"
    assert shop.received[0].headers["X-Api-Key"] == "operation-key-4711"


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "\n {} \n\n"])
def test_a_file_is_read_as_people_save_it(mount, form):
    mount(form.format("Bearer saved-4711"))
    assert credentials.value_of(MOUNTED) == "Bearer saved-4711"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "empty"),
        ("key".encode("utf-16"), "not UTF-8"),
        (b"k\0e\0y\0", "not UTF-8"),
        (b"k" * 20_000, "longer"),
    ],
    ids=range(4),
)
def test_a_file_that_holds_no_credential_is_named_with_the_cause(mount, content, cause):
    mount(content)
    with pytest.raises(credentials.Unavailable, match=f"MOUNTED_FILE .* {cause}"):
        credentials.value_of(MOUNTED)


def test_a_file_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    monkeypatch.setenv("SAYSO_CREDENTIAL_SLOW_FILE", str(pipe))
    monkeypatch.setattr(credentials, "READ_TIMEOUT", 0.05)
    with pytest.raises(credentials.Unavailable, match="took over"):
        credentials.value_of("SAYSO_CREDENTIAL_SLOW")
    pipe.write_text("")


def test_a_variable_that_happens_to_end_in_file_is_still_a_credential(monkeypatch):
    monkeypatch.setenv("SAYSO_CREDENTIAL_SHOP_FILE", "Bearer for-the-file-shop")
    assert credentials.value_of("SAYSO_CREDENTIAL_SHOP_FILE") == "Bearer for-the-file-shop"
    assert credentials.value_of("SAYSO_CREDENTIAL_SHOP") == "Bearer shop-secret-4711"


def test_two_lines_never_become_two_headers(gateway, shop, shop_with, mount):
    shop_with(credential=MOUNTED)
    mount("Bearer abcdef\nX-Admin: yes")
    agent = gateway.session()
    gateway.person("ben").approve(card := agent.submit("set_price", {"item": "a", "price": 1}))
    assert "line break" in agent.wait(card)["reason"]["message"]
    assert shop.received == []


def test_replaced_values_are_forgotten_in_time_and_in_number(monkeypatch):
    for number in range(9):
        redaction.add_shared("a test", f"rotated-{number}")
    assert redaction.redact("rotated-3 rotated-4 rotated-8") == "rotated-3 [redacted] [redacted]"
    monkeypatch.setattr(redaction, "KEEP_REPLACED", 0)
    redaction.add_shared("a test", "rotated-9")
    assert redaction.redact("rotated-8 rotated-9") == "rotated-8 [redacted]"


WEB_PROCESS = """
import sys, sayso.asgi
from actions.connectors import results
for line in sys.stdin:
    print(results.encode(line.strip()), flush=True)
"""


def test_a_process_that_sends_no_credential_redacts_a_file_from_the_start_and_after_a_change(mount):
    mount("first-key-4711")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "sayso.settings"}
    with subprocess.Popen([sys.executable, "-c", WEB_PROCESS], env=env, **pipes) as web:

        def stored(result):
            print(result, file=web.stdin, flush=True)
            return json.loads(web.stdout.readline())

        assert stored("first-key-4711 second-key-4711") == "[redacted] second-key-4711"
        mount("second-key-4711")
        eventually(lambda: stored("first-key-4711 second-key-4711") == "[redacted] [redacted]")


def test_a_notifier_takes_its_url_from_a_file(shop, mount):
    mount(f"json://127.0.0.1:{shop.server_port}/mounted-hook\r\n")
    assert send(Notice(notifier=Notifier(credential=MOUNTED), title="Look", link="here")) == ""
    assert [each.path for each in shop.received] == ["/mounted-hook"]


def test_doctor_asks_the_workers_about_a_file(shop_with, mount):
    def finding():
        return next(each for each in doctor.examine() if each.subject == MOUNTED)

    shop_with(headers={"X-Api-Key": MOUNTED})
    eventually(lambda: "finds nothing usable in the file" in finding().text)
    assert finding().level == "FAIL"
    mount("doctors-key-4711")
    eventually(lambda: finding().level == "ok")


OAUTH = {"token_url": "https://id.example.com/token", "client_id": "a", "client_secret": MOUNTED}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"headers": {"X-Api-Key": "hunter2222"}}, "looks like a secret"),
        ({"headers": {"X-Who": "Bearer hunter2222"}}, "looks like a secret"),
        ({"headers": {"X-Who": f"Key {MOUNTED}"}}, "bare name"),
        ({"headers": {"X-Who": "per_actor"}}, "bare name"),
        ({"headers": {"authorization": MOUNTED}}, "as `credential`"),
        ({"headers": {"Host": "elsewhere"}}, "sets Host itself"),
        ({"headers": {"A": "1", "a": "2"}}, "only in case"),
        ({"headers": {"A": 1}}, "in quotes"),
        ({"headers": ["A"]}, "must map"),
        ({"credential": "/run/secrets/hunter2222"}, "not the secret itself"),
        ({"oauth": OAUTH | {"client_secret": "hunter2222"}}, "not the secret itself"),
        ({"oauth": OAUTH | {"token_url": "https://a:hunter2222@id.example.com"}}, "no login"),
        ({"oauth": OAUTH | {"scopes": "a"}}, "but not scopes"),
        ({"oauth": {"client_id": "a"}}, "needs token_url and client_secret"),
        ({"oauth": OAUTH, "credential": MOUNTED}, "leave `credential` out"),
        ({"type": "git", "url": "git@example.com:a.git", "credential": "per-actor"}, "only to an http"),
        ({"type": "mcp", "url": "", "command": ["a"], "headers": {"A": "b"}}, "only to an http"),
    ],
)
def test_a_mistake_is_refused_without_repeating_a_secret(bare_gateway, fields, complaint):
    connection = {"name": "c", "type": "http", "url": "https://example.com", **fields}
    with pytest.raises(Exception, match=complaint) as refusal:
        bare_gateway.apply(json.dumps({"connections": [connection]}))
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_long_token_is_found_in_every_spelling(before):
    token = b64encode(random.Random(0).randbytes(150)).decode()
    for spelling in (quote(token, safe=""), encodebytes(f"{before}{token}".encode()).decode()):
        assert len(redaction.redact(spelling, f"Bearer {token}")) < 20
