"""Runs git in a bare repository that belongs to one call, with none of this machine's git configuration."""

import os
import re
import signal
import subprocess
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from actions.connectors.protocol import Target
from actions.connectors.redaction import add_own, redact

INHERITED = re.compile(
    "PATH|HOME|TMPDIR|SSH_AUTH_SOCK|GIT_SSH_COMMAND|GIT_SSL_CAINFO|SSL_CERT_(FILE|DIR)"
    "|(?i:(https?|all|no)_proxy)"
)
ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_DEFAULT_REF_FORMAT": "files",
}
CONFIG = {
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.followRedirects": "false",  # the credential and the headers would follow too
    "pack.useSparse": "false",  # or a push would send a moved file again, which the mirror may lack
}
# Runs git, and kills it with all its children when the input closes, as it does when the worker dies.
TIED_TO_WORKER = """
exec 3<&0
{ read -r line <&3; kill -9 0; } >/dev/null 2>&1 &
git "$@" </dev/null; status=$?
{ kill $!; wait; } 2>/dev/null
exit $status
"""


class GitError(Exception):
    """Git failed or ran out of time. The message is free of secrets."""


def forms_of(target: Target) -> list[str]:
    """The credential as it is sent first, and then as it is sent if the host answers 401.

    Many hosts take a token only as a Basic password, and Gitea heeds a token's scopes only there.
    """
    if not (match := re.fullmatch(r"(?i:(bearer|token) +)?(\S+)", target.credential)):
        return [target.credential]
    scheme, token = match.groups()
    login = token if ":" in token else f"x-access-token:{token}"  # the user that GitHub asks for
    forms = [target.credential, login] if scheme and not target.owner else [login, target.credential]
    return list(dict.fromkeys(forms))


def _authorization(credential: str) -> str:
    is_login = ":" in credential and " " not in credential
    return f"Basic {b64encode(os.fsencode(credential)).decode()}" if is_login else credential


def _headers(target: Target) -> dict[str, str]:
    if not target.url.lower().startswith(("http://", "https://")):
        return {}
    headers = dict(target.headers)
    if target.credential:
        headers["Authorization"] = _authorization(target.credential)
    if not all(text.isprintable() for text in (*headers, *headers.values())):
        raise GitError("The connection's credential or a header holds a line break or a control character.")
    return headers


class Repository:
    """It borrows the objects in `shared`, and keeps those that it makes or fetches to itself."""

    def __init__(self, folder: Path, target: Target, deadline: float, shared: Path | None = None) -> None:
        self.folder, self.target, self.deadline = folder, target, deadline
        self.env = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
        self.env |= ENVIRONMENT | {"GIT_DIR": str(folder)}
        if (authorization := _authorization(target.credential)) != target.credential:
            add_own(authorization)  # so that the TOKEN of USER:TOKEN is redacted in results too
        self.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
        if shared:
            (folder / "objects/info/alternates").write_text(os.path.relpath(shared, folder / "objects"))

    def start_at(self, commit: str) -> None:
        """Tells git, and so the remote, that this commit's files are at hand and its parents are not."""
        for name in ("shallow", "refs/heads/start"):
            (self.folder / name).write_text(f"{commit}\n")

    def missing(self, *oids: str) -> list[str]:
        lines = self.git("cat-file", "--batch-check", stdin="\n".join(oids).encode()).decode().splitlines()
        return [line.split()[0] for line in lines if line.endswith(" missing")]

    def fetch(self, *arguments: str) -> None:
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        theirs, ours = os.pipe()
        try:
            command = ["sh", "-c", TIED_TO_WORKER, "sh", "fetch", *options, "origin", *arguments]
            with self.process(command, stdin=theirs) as process:
                _checked(*self._finish(process, None))
        finally:
            os.close(theirs)
            os.close(ours)

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return _checked(*self.run(*arguments, stdin=stdin))

    def run(self, *arguments: str, stdin: bytes = b"") -> tuple[int, bytes, str]:
        with self.process(["git", *arguments]) as process:
            return self._finish(process, stdin)

    @contextmanager
    def process(
        self, command: list[str], stdin: int = subprocess.PIPE
    ) -> Iterator["subprocess.Popen[bytes]"]:
        pipe, env = subprocess.PIPE, self.env | self._config()
        # Its own session has no terminal to prompt on, and can be ended with all its children.
        with subprocess.Popen(
            command, stdin=stdin, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        # A remote on this machine is among the children: let it release its locks.
                        os.killpg(process.pid, signal.SIGTERM)
                        time.sleep(0.1)
                        os.killpg(process.pid, signal.SIGKILL)

    def scrub(self, output: bytes) -> str:
        text = output.decode(errors="replace").replace("\0", "")
        secrets = [_authorization(self.target.credential), *self.target.headers.values()]
        for secret in sorted(secrets, key=len, reverse=True):
            text = redact(text, secret)
        text = text.replace(self.target.url, self.target.name)
        return re.sub(r"://[^/\s]*@", "://", text).strip()[-1000:]

    def _config(self) -> dict[str, str]:
        """In the environment, since every user of the machine can read a command line."""
        config = [*CONFIG.items(), ("remote.origin.url", self.target.url)]
        config += [("http.extraHeader", f"{name}: {value}") for name, value in _headers(self.target).items()]
        env = {"GIT_CONFIG_COUNT": str(len(config))}
        for number, (key, value) in enumerate(config):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env

    def _finish(self, process: "subprocess.Popen[bytes]", stdin: bytes | None) -> tuple[int, bytes, str]:
        try:
            out, errors = process.communicate(stdin, self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise GitError(f"git did not finish within {self.target.timeout:g} seconds.") from None
        return process.returncode, out, self.scrub(errors)


def _checked(status: int, out: bytes, errors: str) -> bytes:
    if status:
        raise GitError(errors or f"git ended with status {status}.")
    return out
