import fcntl
import os
import subprocess
import sys
from dataclasses import replace
from random import Random

import pytest
from django.conf import settings

from actions.connectors.git.store import Store
from actions.connectors.protocol import Succeeded
from intents.engine.definitions import ConnectionDefinition
from tests.actions.git.remote import create
from tests.harness.process_table import descendants, survivors
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack
LARGE = b"".join(b"line %d\n" % n for n in range(150_000))
# In the place of ssh. It stops in the middle of a long reply, until the file `go` exists.
# That is after the first packet, which can have 65,520 bytes: git writes nothing until it has a whole one.
SLOW_LINK = """#!/bin/sh
[ "$1" = -G ] && exit 0
for last; do :; done
sh -c "git ${{last#git-}}" | {{
    dd bs=1 count=80000 2>{folder}/count
    if grep -q ^80000+ {folder}/count; then
        echo $$ >> {folder}/stalled
        until [ -e {folder}/go ]; do sleep 0.05; done
    fi
    cat
}}
"""


def store_of(remote):
    return Store(remote.connector.mirrors, remote.target)


def mirror_has(remote, name):
    env = {"PATH": os.environ["PATH"], "GIT_OBJECT_DIRECTORY": store_of(remote).objects}
    command = ["git", "--git-dir", remote.path, "cat-file", "-e", remote.revision(name)]
    return subprocess.run(command, env=env).returncode == 0


def leftovers(remote):
    return [
        path for pattern in ("work-*", "tmp_*", "*.lock") for path in store_of(remote).home.rglob(pattern)
    ]


def health(remote):
    return remote.connector.health(ConnectionDefinition("app", "git", remote.target.url, "main"))


@pytest.fixture
def filtering(remote):
    remote.git("config", "uploadpack.allowFilter", "true")
    remote.commit({"a.txt": b"one\ntwo\nthree\n", "data/large": LARGE}, parent=remote.revision())
    return remote


@pytest.fixture
def slow(remote, tmp_path, monkeypatch):
    remote.commit({"a.txt": b"a\n", **{f"f{n}": Random(n).randbytes(5000) for n in range(100)}})
    (tmp_path / "ssh").write_text(SLOW_LINK.format(folder=tmp_path))
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(tmp_path / "ssh"))
    remote.target = replace(remote.target, url=f"ssh://127.0.0.1{remote.path}")
    yield remote
    (tmp_path / "go").touch()


def test_history_other_branches_and_large_files_are_left_out(filtering):
    filtering.commit({"x": b"x"}, "other")
    assert isinstance(filtering.run(), Succeeded)
    assert filtering.show("data/large") == LARGE
    names = ["main~:a.txt", "main:data/large", "main~2", "other"]
    assert [mirror_has(filtering, name) for name in names] == [True, False, False, False]
    assert not leftovers(filtering)


def test_a_large_file_is_fetched_when_it_is_read(filtering):
    assert filtering.read("app/data/large").result["content"] == LARGE.decode()


def test_the_fetch_of_a_large_file_holds_up_no_other_read(filtering):
    filtering.read("app")
    with (store_of(filtering).home / "fetching-large").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hasty = replace(filtering.target, timeout=1)
        eventually(lambda: getattr(filtering.read("app/data/large", target=hasty), "retry_after", None))
        filtering.advance()
        assert filtering.read("app/other.txt").result["content"] == "other\n"


def test_a_large_file_is_moved_without_a_fetch_and_edited_with_one(filtering):
    move = "diff --git a/data/large b/large\nrename from data/large\nrename to large\n"
    assert isinstance(filtering.run(move), Succeeded)
    assert not mirror_has(filtering, "main:large")
    edit = "--- a/large\n+++ b/large\n@@ -1,2 +1,2 @@\n-line 0\n+zero\n line 1\n"
    assert isinstance(filtering.run(edit), Succeeded)
    assert filtering.show("large") == LARGE.replace(b"line 0", b"zero")


def test_a_file_that_is_left_out_is_not_taken_for_empty(filtering):
    outcome = filtering.run("diff --git a/data/large b/data/large\ndeleted file mode 100644\n")
    assert "list every one of its lines" in outcome.reason.message


def test_a_file_that_shrinks_is_read_although_its_old_content_was_left_out(filtering):
    filtering.read("app")
    filtering.commit({"data/large": LARGE[:900_000]}, parent=filtering.revision())
    assert filtering.read("app/data/large").result["content"] == LARGE[:900_000].decode()


def test_a_later_fetch_brings_only_what_is_new(remote):
    files = {f"f{n}": Random(n).randbytes(5000) for n in range(100)}
    remote.commit(files)
    for text in ("one", "two", "three"):
        remote.commit({**files, "a.txt": text.encode()}, parent=remote.revision())
        assert remote.read("app/a.txt").result["content"] == text
    assert len(list(store_of(remote).objects.glob("pack/*.pack"))) == 1


def test_a_mirror_of_the_first_release_is_used_and_tidied(filtering):
    store = store_of(filtering)
    (store.objects / "pack").mkdir(parents=True)
    filtering.git("pack-objects", "--revs", store.objects / "pack/pack", stdin=b"main\n")
    (store.home / "last").write_text(filtering.revision() + "\n")
    (store.objects / "pack/tmp_pack_abc123").write_bytes(b"PACK")
    assert health(filtering).level == "ok"
    assert isinstance(filtering.run(), Succeeded)
    assert filtering.read("app/a.txt").result["content"] == "one\n2\nthree\n"
    assert not leftovers(filtering)


def test_a_mirror_that_lost_its_objects_is_fetched_again(remote):
    remote.read("app")
    for file in store_of(remote).objects.glob("*/*"):
        file.unlink()
    assert remote.read("app/src/b.txt").result["content"] == "b\n"


@pytest.mark.parametrize("merged", [True, False])
def test_a_commit_far_back_on_a_merged_branch_is_not_taken_for_lost(filtering, merged):
    base, job = filtering.revision(), filtering.job(create("new"))
    commit = filtering.connector.run(job).result["revision"]
    tip = commit if merged else base
    for n in range(12):
        tip = filtering.commit({"n": b"%d" % n}, "side", parent=tip)
    who = ["-c", "user.name=T", "-c", "user.email=t@example.com"]
    merge = filtering.git(*who, "commit-tree", "-mMerge", "-p", base, "-p", tip, "side^{tree}")
    filtering.git("update-ref", "refs/heads/main", merge.decode().strip())
    outcome = filtering.connector.prove(replace(job, receipt=commit))
    assert outcome == Succeeded({"revision": commit}) if merged else outcome.conclusive


def test_a_fetch_that_outlasts_the_call_goes_on_and_is_kept(slow, tmp_path):
    hasty = replace(slow.target, timeout=1)
    assert "never fetched" in health(slow).text
    eventually(lambda: slow.read("app", target=hasty) and (tmp_path / "stalled").exists())
    outcome = slow.read("app", target=hasty)
    assert outcome.retry_after
    assert "still fetching app" in outcome.reason.message
    assert slow.connector.check(slow.job(target=hasty)).reason.message.startswith("Try again in a minute.")
    assert (health(slow).level, "under way" in health(slow).text) == ("note", True)
    (tmp_path / "go").touch()
    assert slow.read("app/a.txt").result["content"] == "a\n"
    assert len((tmp_path / "stalled").read_text().split()) == 1
    assert health(slow).level == "ok"


def test_an_action_that_waits_for_a_fetch_says_so(gateway, remote):
    gateway.apply(f"connections: [{{name: repo, type: git, url: {remote.path}, timeout: 1s}}]")
    home = Store(settings.DATA_DIR / "mirrors", replace(remote.target, name="repo")).home
    home.mkdir(parents=True, exist_ok=True)
    with (home / "fetching").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as another worker's fetch does
        agent = gateway.session("patcher")
        action = agent.submit("read_file", {}, resource="repo")
        eventually(lambda: "Waiting" in agent.get(action)["reason"]["message"])
        message = agent.get(action)["reason"]["message"]
    assert message.endswith("to try again. Sayso is still fetching repo, and goes on with that.")
    assert agent.wait(action)["state"] == "succeeded"


def test_a_fetch_that_outlasts_its_own_time_leaves_only_its_cause(slow, tmp_path, settings):
    settings.GIT_FETCH_TIMEOUT = 1
    hasty = replace(slow.target, timeout=1)
    eventually(lambda: slow.read("app", target=hasty) and store_of(slow).note("failure"))
    eventually(lambda: not store_of(slow).is_fetching())
    assert (health(slow).level, "SAYSO_GIT_FETCH_TIMEOUT" in health(slow).text) == ("FAIL", True)
    assert not leftovers(slow)
    (tmp_path / "go").touch()
    slow.read("app")
    assert health(slow).level == "ok"


def test_a_killed_worker_takes_its_fetch_along_and_the_next_call_tidies_up(slow, tmp_path):
    script = f"""
import django; django.setup()
from pathlib import Path
from actions.connectors.git.mirror import opened
from actions.connectors.protocol import Target
with opened(Path("{slow.connector.mirrors}"), Target("app", "{slow.target.url}", "main", 60, "")) as mirror:
    mirror.fetch()
"""
    with subprocess.Popen([sys.executable, "-c", script]) as worker:
        try:
            eventually(lambda: list(store_of(slow).home.rglob("tmp_pack_*")))
            eventually((tmp_path / "stalled").exists)
            fetch = descendants(worker.pid)
        finally:
            worker.kill()
    assert fetch
    eventually(lambda: not survivors(fetch))
    assert leftovers(slow)
    (tmp_path / "go").touch()
    assert slow.read("app/a.txt").result["content"] == "a\n"
    assert not leftovers(slow)


def test_an_action_waits_for_a_slow_fetch_and_a_patch_is_told_to_try_later(gateway, remote, tmp_path):
    gateway.apply(f"connections: [{{name: repo, type: git, url: {remote.path}, timeout: 1s}}]")
    store = Store(settings.DATA_DIR / "mirrors", remote.target)
    store.home.mkdir(parents=True)
    session = gateway.session("patcher")
    with (store.home / "fetching").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as another worker's fetch holds it
        read = session.submit("read_file", {}, resource="repo/a.txt")
        eventually(lambda: "Waiting" in session.get(read)["reason"]["message"])
        arguments = {"patch": create("new"), "message": "Add it"}
        patch = session.run("propose_patch", arguments, resource="repo", baseRevision=remote.revision())
        assert "Try again in a minute" in patch["reason"]["message"]
    assert session.reaches(read, "succeeded")["result"]["content"] == "one\ntwo\nthree\n"
