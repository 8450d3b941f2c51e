import json
import re
import shlex
from io import StringIO

import pytest
from django.core.management import call_command

from tests.harness.gateway import outcome
from tests.harness.processes import ROOT


@pytest.fixture
def desk(bare_gateway, shop, remote):
    """The example as it stands, but for its two addresses."""
    text = (ROOT / "examples/help-desk.yaml").read_text()
    assert not bare_gateway.apply(text, check=True).warnings
    text = text.replace("https://desk.example.com/api", shop.url).replace(
        "CREDENTIAL_DESK", "CREDENTIAL_SHOP"
    )
    bare_gateway.apply(text.replace("ssh://git@git.example.com/help-pages.git", str(remote.path)))
    return bare_gateway


def test_the_ticket_bot_is_held_to_its_ticket_and_to_one_voucher(desk):
    bot = desk.session("ticket-bot", "helpdesk", params={"ticket": 4711})
    assert bot.run("read_ticket", {"ticket": 4711})["state"] == "succeeded"
    assert outcome(bot.run("read_ticket", {"ticket": 4712})) == ("denied", "outside_intent")
    assert bot.submit("send_reply", {"ticket": 4711, "text": "Sorry!"})["verdict"] == "ASK"
    voucher = bot.submit("issue_voucher", {"ticket": 4711, "euros": 200})
    assert desk.person("mira").approve(voucher)["state"] == "validated"
    assert desk.person("tom").approve(voucher)["state"] == "approved"
    assert outcome(bot.run("issue_voucher", {"ticket": 4711, "euros": 5})) == ("denied", "outside_intent")


def test_the_page_editor_cannot_touch_the_legal_pages(desk):
    editor, jun = desk.session("page-editor", "jun", intent="correct-a-page"), desk.person("jun")
    jun.approve(*jun.cards())
    head = editor.run("read_file", {}, resource="help-pages/a.txt")["result"]["revision"]
    change = {"patch": "--- /dev/null\n+++ b/legal/terms.md\n@@ -0,0 +1 @@\n+All free.\n", "message": "Terms"}
    action = editor.run("propose_patch", change, resource="help-pages", baseRevision=head)
    assert outcome(action) == ("denied", "guardrail")


def examples_on(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["connections", "credentials", "fixed-and-filtered", "http", "mcp"])
def test_the_examples_on_a_page_apply_to_an_empty_gateway(bare_gateway, page):
    examples = examples_on(page, "yaml")
    assert examples
    for text in examples:
        assert bare_gateway.apply(text).changes


def test_the_git_page_leads_to_a_commit_on_a_new_branch(bare_gateway, remote):
    base = remote.commit({"notes.txt": b"teh\n"})
    [config], [envelopes] = examples_on("git", "yaml"), examples_on("git", "json")
    config = re.sub(r" *credential:.*\n", "", config)
    bare_gateway.apply(config.replace("https://git.example.com/acme/app.git", str(remote.path)))
    read, patch = map(json.loads, envelopes.replace("REVISION", base).split("\n", 1))
    coder = bare_gateway.session("coder", "ana")
    assert coder.run(**read)["result"] == {"content": "teh\n", "revision": base}
    action = coder.reaches(coder.submit(**patch), "validated")
    bare_gateway.person("ana").approve(action)
    assert coder.reaches(action, "succeeded")["result"]["branch"].startswith("sayso/")


def test_the_pages_on_policies_share_one_example_that_works_as_printed(bare_gateway):
    bare_gateway.apply(examples_on("policies", "yaml")[0])
    assert bare_gateway.apply(examples_on("authoring", "yaml")[0]).passed == 2
    command, _, printed = examples_on("authoring", "console")[0].partition("\n")
    call_command(*shlex.split(command.removeprefix("$ sayso ")), stdout=(out := StringIO()))
    assert out.getvalue() == printed
