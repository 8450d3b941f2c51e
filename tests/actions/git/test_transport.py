import os
import shutil
import subprocess
import threading
from base64 import b64encode
from contextvars import Context
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from actions.connectors.protocol import Succeeded, Uncertain, Unreached
from actions.connectors.redaction import redact
from intents.engine.definitions import ConnectionDefinition

CREDENTIAL = "Bearer s3cret-token"


class SmartHttp(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        path, _, query = self.path.partition("?")
        if path.startswith("/moved"):
            return self.answer(302, [("Location", self.path.removeprefix("/moved"))])
        self.server.keys.append(self.headers["X-Api-Key"])
        self.server.logins.append(self.headers["Authorization"])
        open_to_all = self.server.public and "receive-pack" not in self.path
        if self.headers["Authorization"] != self.server.wanted and not open_to_all:
            return self.answer(401, [("WWW-Authenticate", 'Basic realm="git"')])
        if self.server.read_only and "receive-pack" in self.path:
            return self.answer(403, [("Content-Type", "text/plain")], f"{CREDENTIAL} only reads".encode())
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "sayso",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return self.answer(200, [line.split(": ", 1) for line in head.decode().splitlines()], body)

    do_POST = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def git_server(remote, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), SmartHttp) as server:
        server.root, server.paths, server.read_only = str(remote.path.parent), [], False
        server.wanted, server.keys, server.logins, server.public = CREDENTIAL, [], [], False
        url = f"http://127.0.0.1:{server.server_port}/remote.git"
        remote.target = replace(remote.target, url=url, credential=CREDENTIAL)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_credential_opens_an_http_remote(remote, git_server):
    assert remote.run() == Succeeded({"revision": remote.revision()})


def test_a_wrong_credential_fails_without_a_prompt(remote, git_server):
    outcome = remote.run(target=replace(remote.target, credential="Bearer no"))
    assert "prompts disabled" in outcome.reason.message
    assert outcome.unauthorized


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


@pytest.mark.parametrize("credential", ["s3cret-token", CREDENTIAL, "token s3cret-token"])
@pytest.mark.parametrize("public", [False, True])
def test_a_token_goes_as_a_password_to_a_host_that_wants_basic(remote, git_server, credential, public):
    git_server.wanted, git_server.public = basic("x-access-token:s3cret-token"), public
    outcome = remote.run(target=replace(remote.target, credential=credential))
    assert outcome == Succeeded({"revision": remote.revision()})
    assert git_server.logins[0] == (credential if " " in credential else git_server.wanted)


@pytest.mark.parametrize(("credential", "owner"), [("s3cret-token", 0), (CREDENTIAL, 1)])
def test_a_host_that_refuses_basic_gets_the_credential_as_it_is(remote, git_server, credential, owner):
    git_server.wanted = credential
    outcome = remote.read("app", target=replace(remote.target, credential=credential, owner=owner))
    assert isinstance(outcome, Succeeded)
    assert git_server.logins[:2] == [basic("x-access-token:s3cret-token"), credential]


def test_a_401_for_the_push_alone_asks_for_a_new_token_and_proves_nothing_else(remote, git_server):
    git_server.wanted, git_server.public = "Bearer renewed-token", True
    job = remote.job()
    outcome = remote.connector.run(job)
    assert (outcome.unauthorized, outcome.conclusive, remote.count()) == (True, False, 1)
    remote.connector.run(replace(job, target=replace(job.target, credential=git_server.wanted)))
    assert remote.count() == 2


def test_a_401_before_a_push_that_went_on_does_not_count_as_nothing_sent(remote, tmp_path, monkeypatch):
    said = "fatal: Authentication failed\\nwarning: push negotiation failed; proceeding anyway with push"
    wrap_git(tmp_path, monkeypatch, f'[ "$3" != push ] || {{ printf "{said}" >&2; exit 1; }}')
    assert isinstance(remote.run(target=replace(remote.target, new_branches="sayso/")), Uncertain)


def test_doctor_sends_no_token_of_its_own_to_a_host(remote, git_server, monkeypatch):
    monkeypatch.setenv("SAYSO_CREDENTIAL_OWN_TOKEN", "my-own-token")
    for place in ({"credential": "per-actor"}, {"headers": {"X-Api-Key": "per-actor"}}):
        health = remote.connector.health(ConnectionDefinition("app", "git", remote.target.url, **place))
        assert ("takes a connection" in health.text, git_server.paths) == (True, [])


def test_doctor_names_the_credentials_that_its_shell_lacks(remote, git_server):
    sources = {"credential": "SAYSO_CREDENTIAL_A", "headers": {"X-Api-Key": "SAYSO_CREDENTIAL_B"}}
    health = remote.connector.health(ConnectionDefinition("app", "git", remote.target.url, **sources))
    assert health.text.endswith("does not have SAYSO_CREDENTIAL_A and SAYSO_CREDENTIAL_B")


def test_a_host_that_wants_a_certain_user_gets_a_cure_that_works(remote, git_server):
    git_server.wanted = basic("ann:s3cret-token")
    message = remote.run().reason.message
    assert "wants Basic authentication, write the credential as USER:TOKEN" in message
    assert "s3cret" not in message
    assert len(git_server.paths) == 2
    assert isinstance(remote.run(target=replace(remote.target, credential="ann:s3cret-token")), Succeeded)


def test_a_token_that_went_as_a_password_is_redacted(remote, git_server):
    git_server.wanted, git_server.read_only = basic("x-access-token:s3cret-token"), True
    assert "Bearer [redacted] only reads" in remote.run().message


def test_the_token_of_a_login_is_redacted_in_results(remote):
    def read_and_redact():
        remote.commit({"leak": b"an0ther-token"})
        outcome = remote.read("app/leak", target=replace(remote.target, credential="ann:an0ther-token"))
        return redact(outcome.result["content"])

    assert Context().run(read_and_redact) == "[redacted]"


def test_headers_go_with_every_request_and_on_no_command_line(remote, git_server, tmp_path, monkeypatch):
    wrap_git(tmp_path, monkeypatch, f'echo "$@" >> {tmp_path}/commands')
    assert isinstance(remote.run(target=replace(remote.target, headers={"X-Api-Key": "s3cret"})), Succeeded)
    assert set(git_server.keys) == {"s3cret"}
    commands = (tmp_path / "commands").read_text()
    assert "fetch" in commands
    assert "push" in commands
    assert "s3cret" not in commands


def test_a_header_with_a_line_break_is_not_sent(remote, git_server):
    assert "line break" in remote.run(target=replace(remote.target, headers={"X-Api-Key": "a\nb: c"})).message
    assert not git_server.paths


def wrap_git(folder, monkeypatch, first):
    (folder / "git").write_text(f'#!/bin/sh\n{first}\nexec {shutil.which("git")} "$@"\n')
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_another_users_repository_names_a_cure_that_works_here(remote, tmp_path, monkeypatch):
    job = remote.job()
    if os.geteuid() == 0:
        shutil.chown(remote.path, "nobody")
    else:  # only root can give a folder away
        wrap_git(tmp_path, monkeypatch, "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1")
    message = remote.connector.run(job).message
    assert "run the worker as its owner" in message
    assert "git config --global" not in message


def test_a_plain_file_server_can_be_read(remote, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=remote.path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        target = replace(remote.target, url=f"http://127.0.0.1:{server.server_port}/")
        for text in ("first", "second"):
            remote.commit({"a.txt": text.encode()}, parent=remote.revision())
            remote.git("update-server-info")
            assert remote.read("app/a.txt", target=target).result["content"] == text
        server.shutdown()


def test_a_push_that_is_turned_away_had_no_effect_and_shows_no_credential(remote, git_server):
    git_server.read_only = True
    outcome = remote.run()
    assert isinstance(outcome, Unreached)
    assert "[redacted] only reads" in outcome.message


def test_redirects_are_not_followed(remote, git_server):
    moved = replace(remote.target, url=remote.target.url.replace("/remote", "/moved/remote"))
    assert "The repository has moved" in remote.run(target=moved).message
    assert [path.split("/")[1] for path in git_server.paths] == ["moved"]


@pytest.mark.parametrize("url", ["ext::touch {}", "--upload-pack=touch {}"])
def test_a_url_is_never_a_command(remote, tmp_path, url):
    assert isinstance(remote.run(target=replace(remote.target, url=url.format(tmp_path / "ran"))), Unreached)
    assert not (tmp_path / "ran").exists()


def test_git_and_its_hooks_see_no_secrets(remote, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_SECRET_KEY", "s3cret")
    monkeypatch.setenv("DATABASE_URL", "s3cret")
    remote.hook("pre-receive", f"env > {tmp_path}/env")
    remote.run(target=replace(remote.target, credential=CREDENTIAL))
    assert "s3cret" not in (tmp_path / "env").read_text()


def test_a_fetch_that_is_killed_midway_does_not_spoil_the_mirror(remote, tmp_path, monkeypatch):
    remote.commit({f"f{n}": os.urandom(5000) for n in range(200)})
    ssh = tmp_path / "ssh"
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    target = replace(remote.target, url=f"ssh://127.0.0.1{remote.path}")
    serve = '#!/bin/sh\n[ "$1" = -G ] && exit 0\nfor last; do :; done\nsh -c "git ${last#git-}"'
    # Git runs in a process group of its own, which is all that `kill 0` reaches.
    ssh.write_text(serve + " | { dd bs=1 count=200000 2>/dev/null; kill -9 0; }\n")
    ssh.chmod(0o755)
    assert isinstance(remote.read("app", target=target), Unreached)
    ssh.write_text(serve)
    assert remote.read("app", target=target).result["revision"] == remote.revision()
