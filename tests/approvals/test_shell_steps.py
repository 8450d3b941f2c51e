"""A compound shell command on a card."""

import pytest
from playwright.sync_api import expect

from approvals.display.commands import _steps
from tests.approvals.scenes import card_of

pytestmark = pytest.mark.any_stack

CONFIG = """
operations:
  - {name: run, arguments: {properties: {line: {type: string}, note: {type: string}}}}
permissions: [{name: runs, user: ana, operations: [run]}]
policies:
  - name: coding
    type: intent
    verdicts: {run: [{when: shell(args.line).read_only, verdict: ALLOW}, {verdict: ASK}]}
agents: [{name: coder, intent: coding}]
"""


def test_a_card_lists_the_steps_of_the_argument_that_rules_read_as_a_command(gateway, visit):
    gateway.apply(CONFIG)
    agent = gateway.session("coder")
    line = "cd app && grep -c '<b>; é' a.py | sort >out || rm -r build\nls"
    compound, simple, hidden = (
        agent.submit("run", {"line": each, "note": "a; b"}) for each in (line, "rm a", "ls; $(echo rm) a")
    )
    page = visit("ana")
    steps = card_of(page, compound).locator(".command li")
    expect(steps).to_have_text(
        [
            "First cd app",
            "If the last step that ran succeeded grep -c '<b>; é' a.py",
            "Its output goes to sort >out may change things",
            "If the last step that ran failed rm -r build may change things",
            "Then ls",
        ]
    )
    assert card_of(page, compound).locator(".fields .said").first.inner_text() == line
    expect(card_of(page, simple)).to_contain_text("rm a")
    expect(card_of(page, simple).locator(".command")).to_have_count(0)
    expect(card_of(page, hidden).locator(".command")).to_contain_text("Sayso cannot list them")
    expect(card_of(page, hidden).locator(".command li")).to_have_count(0)


@pytest.mark.parametrize("line", ["hash -p ./x ls; ls", "printf -v PATH .; ls", "cd; ls"])
def test_no_steps_are_listed_if_one_changes_what_the_next_means(line):
    assert _steps(line) == []
