import signal
import subprocess

import pytest

from intents.models import Session
from tests.harness.commands import client_environment
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack


@pytest.fixture
def launch(bare_gateway, alice, tmp_path, request):
    token = bare_gateway.token("claude-code", "alice")
    secrets = {"SAYSO_AGENT_TOKEN": token, "COPY": f"Bearer {token}", "SAYSO_CREDENTIAL_SHOP": "secret"}
    env = client_environment(tmp_path, SAYSO_URL=bare_gateway.url, KEPT="yes", **secrets)

    def launch(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(["sayso-run", *arguments], env=env, start_new_session=True, **pipes)
        request.addfinalizer(process.kill)
        return process

    return launch


def test_the_agent_starts_after_approval_with_the_session_token_only(launch, alice):
    process = launch("--param", "project=/a=b", "--", "sh", "-c", "env; exit 7")
    link = process.stderr.readline()
    [card] = alice.cards()
    assert card["reviewUrl"] in link
    alice.approve(card)
    env = dict(line.split("=", 1) for line in process.communicate(timeout=60)[0].splitlines())
    assert {name for name in env if name.startswith("SAYSO")} == {"SAYSO_URL", "SAYSO_SESSION_TOKEN"}
    assert (env["KEPT"], "COPY" in env, process.returncode) == ("yes", False, 7)
    assert [(each.state, each.params) for each in Session.objects.all()] == [("ended", {"project": "/a=b"})]


def test_a_rejected_session_starts_nothing(launch, alice):
    process = launch("--", "echo", "ran")
    alice.reject(eventually(alice.cards)[0], comment="Not today")
    output, errors = process.communicate(timeout=60)
    assert (process.returncode, output, "Not today" in errors) == (125, "", True)


def test_a_signal_reaches_the_agent_and_the_session_ends(launch, alice):
    process = launch("--", "sh", "-c", "echo up; exec sleep 600")
    alice.approve(eventually(alice.cards)[0])
    assert process.stdout.readline() == "up\n"
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)  # the pipes close only once the agent is gone too
    assert (process.returncode, Session.objects.get().state) == (128 + signal.SIGTERM, "ended")


def test_giving_up_on_a_pending_session_takes_its_card_away(launch, alice):
    process = launch("--", "true")
    process.stderr.readline()
    process.terminate()
    assert (process.wait(60), alice.cards()) == (128 + signal.SIGTERM, [])


def test_nobody_is_asked_about_a_program_that_is_not_there(launch):
    assert launch("--", "no-such-agent").wait(60) == 127
    assert not Session.objects.exists()
