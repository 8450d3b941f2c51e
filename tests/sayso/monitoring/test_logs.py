import json
import logging
import os

import pytest

from sayso.monitoring.logs import Json, Text
from tests.harness.waiting import eventually

FORGERY = 'x"}\n{"level":"ERROR"}\r\x1b[2J\u2028'


def lines_about(server, action):
    return [json.loads(line) for line in server.log.split("\n") if action["actionId"] in line]


def test_each_stored_state_is_a_json_line_with_the_actions_id_and_no_argument(gateway, server):
    action = gateway.session().submit("set_price", {"item": "hush-item", "price": 4})
    gateway.person("ben").reject(action, comment="hush-comment")
    lines = eventually(lambda: len(found := lines_about(server, action)) == 2 and found)
    assert {(line["from"], line["to"], line["who"], line["verdict"]) for line in lines} == {
        (None, "validated", "agent:pricer", "ASK"),
        ("validated", "rejected", "user:ben", "ASK"),
    }
    assert all(action["reviewUrl"].endswith(line["action"]) for line in lines)
    assert "hush-" not in server.log


def test_an_agent_cannot_forge_a_line(gateway, server):
    action = gateway.session().submit(FORGERY, {})
    assert [line["operation"] for line in lines_about(server, action)] == [FORGERY]


@pytest.mark.parametrize("formatter", [Json(), Text()])
def test_an_error_gives_away_no_secret_and_starts_no_line(formatter):
    words = f"{os.environ['SAYSO_CREDENTIAL_SHOP']} sayso_agent_{'ab' * 32} {FORGERY}"
    error = ValueError(words)
    text = formatter.format(logging.makeLogRecord({"msg": words, "exc_info": (ValueError, error, None)}))
    assert "ValueError" in text
    assert "shop-secret" not in text
    assert "ab" * 5 not in text
    assert text.replace("\n    ", "").isprintable()
