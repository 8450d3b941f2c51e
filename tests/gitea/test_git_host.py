"""The git connector against a real host, over http, https and ssh."""

import hashlib
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from actions.connectors.git.store import Store
from actions.connectors.protocol import Succeeded
from actions.connectors.targets import PersonalToken
from intents.engine.definitions import ConnectionDefinition
from tests.actions.git.remote import create
from tests.harness.tls_proxy import TlsProxy

pytestmark = pytest.mark.any_stack
LARGE = b"".join(b"line %d\n" % n for n in range(150_000))


class Hosted:
    """A private repository at Gitea. It borrows the jobs and the connector of `remote`."""

    def __init__(self, gitea, owner, remote):
        self.gitea, self.owner, self.remote = gitea, owner, remote
        self.name = gitea.new_repository(owner, {"a.txt": b"one\ntwo\nthree\n"})
        self.aim(url=f"{gitea.url}/{self.name}.git", credential=f"Bearer {owner.token}")

    def aim(self, **fields):
        self.remote.target = replace(self.remote.target, **fields)

    def api(self, method, path, **fields):
        return self.gitea.api(method, f"/repos/{self.name}{path}", self.owner, json=fields or None)

    def head(self, branch="main"):
        return self.api("GET", f"/git/refs/heads/{branch}")[0]["object"]["sha"]

    def read(self, path):
        return self.remote.read(f"app/{path}")

    def run(self, *patch):
        return self.remote.run(*patch, base_revision=self.head())

    def works_in_full(self):
        self.gitea.add_files(self.name, {"large": LARGE})
        assert self.read("a.txt").result == {"content": "one\ntwo\nthree\n", "revision": self.head()}
        objects = Store(self.remote.connector.mirrors, self.remote.target).objects
        assert sum(file.stat().st_size for file in objects.glob("*/*")) < 10_000
        job = self.remote.job(base_revision=self.head())
        landed = self.remote.connector.run(job)
        assert landed == Succeeded({"revision": self.head()})
        self.gitea.add_files(self.name, {"later": b"later"})
        assert self.remote.connector.prove(replace(job, receipt=landed.result["revision"])) == landed
        assert self.remote.connector.prove(replace(job, receipt="1" * 40)).conclusive
        assert self.read("large").result["content"] == LARGE.decode()


@pytest.fixture(scope="module")
def owner(gitea):
    return gitea.new_user()


@pytest.fixture
def hosted(gitea, owner, remote, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Hosted(gitea, owner, remote)


def test_https_works_once_the_certificate_is_trusted(hosted, gitea, tmp_path, monkeypatch):
    with closing(TlsProxy(tmp_path)) as proxy:
        proxy.upstream_port = gitea.port
        hosted.aim(url=f"https://127.0.0.1:{proxy.port}/{hosted.name}.git", credential=hosted.owner.token)
        assert "set GIT_SSL_CAINFO" in hosted.read("a.txt").message
        monkeypatch.setenv("GIT_SSL_CAINFO", str(proxy.certificate))
        per_actor = ConnectionDefinition("app", "git", hosted.remote.target.url, credential="per-actor")
        assert "takes a connection" in hosted.remote.connector.health(per_actor).text
        hosted.works_in_full()


def test_ssh_works_once_both_keys_are_known(hosted, gitea, tmp_path, monkeypatch):
    key, known = tmp_path / "key", tmp_path / "known_hosts"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    options = f"-o IdentitiesOnly=yes -o UserKnownHostsFile={known} -o GlobalKnownHostsFile=/dev/null"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F /dev/null -i {key} {options}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    hosted.aim(url=f"ssh://git@127.0.0.1:{gitea.ssh_port}/{hosted.name}.git", credential="")
    assert "put it in the worker's known_hosts" in hosted.read("a.txt").message
    known.write_text(gitea.known_host)
    assert "as a deploy key" in hosted.read("a.txt").message
    hosted.api("POST", "/keys", title="Sayso", key=key.with_suffix(".pub").read_text(), read_only=False)
    hosted.works_in_full()


def test_a_protected_branch_names_a_cure_that_works(hosted):
    hosted.api("POST", "/branch_protections", rule_name="main")
    base, outcome = hosted.head(), hosted.run()
    assert outcome.conclusive
    assert outcome.reason.message.startswith("main is protected")
    assert "new_branches: sayso/" in outcome.reason.message
    assert hosted.owner.token not in outcome.reason.message
    hosted.aim(new_branches="sayso/")
    assert hosted.run() == Succeeded({"revision": hosted.head("sayso/key"), "branch": "sayso/key"})
    assert hosted.head() == base
    hosted.api("POST", "/branch_protections", rule_name="locked/*")
    hosted.aim(new_branches="locked/")
    assert "must change new_branches" in hosted.run().reason.message


def test_a_moved_repository_names_its_cure_to_the_agent_and_in_doctor(hosted):
    hosted.api("PATCH", "", name=f"{hosted.name.partition('/')[2]}-renamed")
    cure = "set the connection's url to the new clone address"
    assert cure in hosted.read("a.txt").message
    health = hosted.remote.connector.health(
        ConnectionDefinition("app", "git", hosted.remote.target.url, "main")
    )
    assert (health.level, cure in health.text) == ("FAIL", True)


def test_what_one_token_has_fetched_is_closed_to_another(hosted, gitea):
    head, stranger = hosted.head(), gitea.new_user()
    assert isinstance(hosted.read("a.txt"), Succeeded)
    for credential in ("", f"Bearer {stranger.token}"):
        hosted.aim(credential=credential)
        assert hosted.read("a.txt").reason.code == "unreachable"
        assert (
            hosted.remote.connector.check(hosted.remote.job(base_revision=head)).reason.code == "unreachable"
        )
    gitea.add_collaborator(hosted.name, stranger, "read")
    assert isinstance(hosted.read("a.txt"), Succeeded)
    assert hosted.run().reason.code == "target_refused"
    assert hosted.head() == head


@pytest.mark.parametrize("private", [True, False])
def test_a_token_pushes_only_if_its_scopes_allow_that(hosted, gitea, private):
    hosted.api("PATCH", "", private=private)
    head, read_only = hosted.head(), gitea.new_token(hosted.owner.name, ["read:repository"])
    for credential, owner in ((read_only, 0), (PersonalToken(read_only).authorization, 1)):
        hosted.aim(credential=credential, owner=owner)
        assert "403" in hosted.run().message
    assert hosted.head() == head
    hosted.aim(credential=hosted.owner.token, owner=0, new_branches="sayso/")
    assert hosted.run().result["branch"] == "sayso/key"


def test_a_file_in_lfs_is_neither_read_nor_written(hosted, gitea):
    gitea.add_files(hosted.name, {".gitattributes": b"*.csv filter=lfs diff=lfs merge=lfs -text\n"})
    gitea.add_files(hosted.name, {"t.csv": b"a,b\n"})  # Gitea puts it in LFS
    oid = hashlib.sha256(b"a,b\n").hexdigest()
    edit = f"--- a/t.csv\n+++ b/t.csv\n@@ -2,2 +2,2 @@\n oid sha256:{oid}\n-size 4\n+size 5\n"
    move = "diff --git a/t.csv b/{0}\nrename from t.csv\nrename to {0}\n".format
    for outcome in (hosted.read("t.csv"), *map(hosted.run, (edit, create("d/new.csv"), move("t.txt")))):
        assert ".csv is kept in Git LFS" in outcome.reason.message
        assert "in a clone with git-lfs" in outcome.reason.message
    assert isinstance(hosted.run(move("u.csv")), Succeeded)
    assert isinstance(hosted.run(), Succeeded)
