from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from django.core.exceptions import ValidationError

from actions.connectors.protocol import Succeeded, Uncertain
from intents.engine.definitions import ConnectionDefinition

pytestmark = pytest.mark.any_stack


@pytest.fixture(autouse=True)
def with_prefix(remote):
    remote.target = replace(remote.target, new_branches="sayso/")


def branches(remote):
    return remote.git("for-each-ref", "--format=%(refname:short)").decode().split()


def pushed(remote):
    """The outcome of a first attempt, and the job as it is retried if that outcome is lost."""
    job = remote.job()
    outcome = remote.connector.run(job)
    return outcome, replace(job, receipt=outcome.result["revision"])


def test_a_patch_goes_to_a_branch_that_the_agent_does_not_name(remote):
    base, outcome = remote.revision(), remote.run(action_id="release")
    assert outcome == Succeeded({"revision": remote.revision("sayso/key"), "branch": "sayso/key"})
    assert remote.revision("sayso/key~") == remote.revision() == base
    assert branches(remote) == ["main", "sayso/key"]


def test_a_branch_of_that_name_is_not_even_moved_forward(remote):
    remote.git("branch", "sayso/key", "main")
    outcome = remote.run()
    assert (outcome.reason.message, outcome.conclusive) == ("The branch sayso/key already exists.", True)
    assert remote.revision("sayso/key") == remote.revision()


@pytest.mark.parametrize(("prefix", "branch"), [("sayso/", "sayso"), ("bots/sayso/fix-", "bots")])
def test_a_branch_that_is_named_like_the_prefix_is_named_with_the_cure(remote, prefix, branch):
    remote.git("branch", branch, "main")
    outcome = remote.run(target=replace(remote.target, new_branches=prefix))
    health = remote.connector.health(
        ConnectionDefinition("app", "git", remote.target.url, "main", new_branches=prefix)
    )
    assert (outcome.conclusive, health.level, health.text) == (True, "FAIL", outcome.reason.message)
    assert f"a branch named {branch}," in health.text
    assert "change new_branches" in health.text


def test_a_base_that_has_moved_is_stale(remote):
    job = remote.job()
    remote.advance()
    assert remote.connector.run(job).reason.code == "stale_revision"
    assert branches(remote) == ["main"]


def test_a_base_that_moves_during_the_push_does_no_harm(remote):
    remote.git("config", "uploadpack.allowFilter", "true")
    base = remote.commit({"a.txt": b"one\ntwo\nthree\n", "large": bytes(2**21)})
    assert isinstance(remote.run(record_receipt=lambda commit: bool(remote.advance())), Succeeded)
    assert remote.revision("sayso/key~") == base


def test_a_push_is_proved_after_both_branches_move_on(remote):
    outcome, retried = pushed(remote)
    assert remote.connector.prove(retried) == outcome
    remote.advance()
    tip = remote.commit({"more": b"more"}, "sayso/key", parent=retried.receipt)
    assert remote.connector.prove(retried) == remote.connector.run(retried) == outcome
    assert remote.revision("sayso/key") == tip


def test_a_branch_that_was_merged_and_deleted_is_proved(remote):
    outcome, retried = pushed(remote)
    remote.commit({"more": b"more"}, parent=retried.receipt)
    remote.git("branch", "-D", "sayso/key")
    assert remote.connector.run(retried) == outcome
    assert branches(remote) == ["main"]


@pytest.mark.parametrize("squashed", [False, True])
def test_a_deleted_branch_is_neither_pushed_again_nor_called_a_failure(remote, squashed):
    _, retried = pushed(remote)
    remote.git("branch", "-D", "sayso/key")
    if squashed:
        remote.advance()
    assert remote.connector.prove(retried) is None
    assert isinstance(remote.connector.run(retried), Uncertain)
    assert branches(remote) == ["main"]


def test_a_push_whose_answer_is_lost_is_found(remote):
    remote.hook("reference-transaction", '[ "$1" != committed ] || kill -9 $PPID')
    assert remote.run().result["branch"] == "sayso/key"


@pytest.mark.parametrize(
    "prefix", ["a b/", "/a", "a//", "-a", "a../", "a.lock/", "refs/heads/", "main/", "\x01"]
)
def test_a_prefix_that_cannot_work_is_refused_when_it_is_written(remote, prefix):
    with pytest.raises(ValidationError, match="new_branches"):
        remote.connector.clean_connection(ConnectionDefinition(url="/srv/app", new_branches=prefix))


def test_the_card_names_the_branch_that_the_agent_gets_back(gateway, remote):
    gateway.apply(f"connections: [{{name: repo, type: git, url: {remote.path}, new_branches: sayso/}}]")
    session, ben, base = gateway.session("patcher"), gateway.person("ben"), remote.revision()
    action = session.submit("propose_patch", remote.job().arguments, resource="repo", baseRevision=base)
    action = session.reaches(action, "validated")
    card = ben.http.get(urlsplit(action["reviewUrl"]).path).text
    ben.approve(action)
    result = session.reaches(action, "succeeded")["result"]
    assert "Commits this patch to a new branch" in card
    assert f"to the new branch {result['branch']}" in card
    assert (remote.revision(result["branch"]), remote.revision()) == (result["revision"], base)
