"""A real Gitea on loopback, with SQLite, LFS and its own ssh server. It contacts nothing."""

import os
import secrets
import shutil
import signal
import subprocess
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.harness.services import Service, free_port

PROGRAM = Path(__file__).parents[2] / ".runtimes/gitea/bin/gitea"
HINT = "needs Gitea (make runtimes)"
PASSWORD = "a-password-for-tests"
SETTINGS = """
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
LFS_START_SERVER = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {folder}/host_key
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@dataclass(frozen=True)
class User:
    name: str
    token: str  # bare, and with every scope


class Gitea(Service):
    """One serves all the tests of a process, so users and repositories get fresh names by default."""

    crash = signal.SIGKILL
    user = "nobody" if os.geteuid() == 0 else None  # Gitea refuses to run as root

    def __init__(self):
        super().__init__()
        self.url, self.ssh_port = f"http://127.0.0.1:{self.port}", free_port()
        self.client = httpx.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        user = self.user or self.folder.owner()
        settings = SETTINGS.format(user=user, port=self.port, ssh_port=self.ssh_port, folder=self.folder)
        (self.folder / "app.ini").write_text(settings)
        key = self.folder / "host_key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self.known_host = f"[127.0.0.1]:{self.ssh_port} {key.with_suffix('.pub').read_text()}"
        shutil.copy(PROGRAM, self.folder)  # its user may not be allowed into the checkout
        for path in (self.folder, *self.folder.iterdir()):
            shutil.chown(path, user)

    def command(self, *arguments):
        env = ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", f"HOME={self.folder}"]
        places = ["--work-path", self.folder, "--config", self.folder / "app.ini"]
        return [*env, self.folder / "gitea", *places, *(arguments or ["web"])]

    def answers(self):
        try:
            return self.client.get("/version").is_success
        except httpx.TransportError:
            return False

    def start(self):
        super().start()
        options = ["--username=boss", f"--password={PASSWORD}", "--email=boss@example.com", "--admin"]
        command = self.command("admin", "user", "create", *options, "--must-change-password=false")
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        self.admin = User("boss", self.new_token("boss"))
        return self

    def close(self):
        self.client.close()
        super().close()

    def api(self, method, path, user=None, **options):
        """The reply's JSON, for a path under /api/v1. It asks as the admin by default, and must succeed."""
        headers = {"Authorization": f"token {(user or self.admin).token}"}
        reply = self.client.request(method, path, headers=headers, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def new_user(self, name=None):
        name = name or f"user-{secrets.token_hex(4)}"
        fields = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.api("POST", "/admin/users", json={**fields, "must_change_password": False})
        return User(name, self.new_token(name))

    def new_token(self, name, scopes=("all",)):
        fields = {"name": secrets.token_hex(4), "scopes": list(scopes)}
        reply = self.client.post(f"/users/{name}/tokens", auth=(name, PASSWORD), json=fields)
        return reply.raise_for_status().json()["sha1"]

    def new_repository(self, owner, files=None, name=None, private=True):
        """Gives `owner/name`. Its branch `main` has a README.md, and `files` in a second commit."""
        fields = {"name": name or f"repo-{secrets.token_hex(4)}", "private": private, "auto_init": True}
        repository = self.api("POST", "/user/repos", owner, json=fields)["full_name"]
        if files:
            self.add_files(repository, files, owner)
        return repository

    def add_files(self, repository, files, user=None, branch="main", new_branch=""):
        """Commits new files, given as bytes by their path, and gives the commit's hash."""
        changes = [
            {"operation": "create", "path": path, "content": b64encode(content).decode()}
            for path, content in files.items()
        ]
        fields = {"files": changes, "branch": branch, "new_branch": new_branch}
        return self.api("POST", f"/repos/{repository}/contents", user, json=fields)["commit"]["sha"]

    def add_collaborator(self, repository, user, permission="write"):
        self.api("PUT", f"/repos/{repository}/collaborators/{user.name}", json={"permission": permission})
