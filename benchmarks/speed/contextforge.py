"""The peer for MCP: IBM's ContextForge, as one server on SQLite."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_urlsafe

from tests.harness.processes import ROOT
from tests.harness.services import free_port

from .install import bearer
from .programs import listening
from .wire import Client

BIN = ROOT / ".runtimes/contextforge/bin"
ADMIN = "admin@example.com"
SECRETS = (
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
    "BASIC_AUTH_PASSWORD",
)
SETTINGS = {
    "PLATFORM_ADMIN_EMAIL": ADMIN,
    "PASSWORD_CHANGE_ENFORCEMENT_ENABLED": "false",
    "SSRF_ALLOW_LOCALHOST": "true",
    "RATE_LIMITING_ENABLED": "false",
    "TOOL_RATE_LIMIT": str(10**9),
    "LOG_LEVEL": "ERROR",
}
TOOL = "up-echo"


@contextmanager
def serving(home: Path, upstream: str, **settings: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Gives its URL, and the header that lets a client in."""
    home.mkdir()
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", **SETTINGS, **settings}
    env |= {name: f"Aa1!{token_urlsafe(48)}" for name in SECRETS}
    port = free_port()
    command = [str(BIN / "mcpgateway"), "--host", "127.0.0.1", "--port", str(port), "--no-access-log"]
    with listening(command, port, home, env) as url:
        command = [str(BIN / "python"), "-m", "mcpgateway.utils.create_jwt_token", "--admin"]
        command += ["--username", ADMIN, "--exp", "600", "--secret", env["JWT_SECRET_KEY"]]
        made = subprocess.run(command, env=env, cwd=home, text=True, capture_output=True, check=True)
        headers = bearer(made.stdout.split()[-1])
        server = {"name": "up", "url": f"{upstream}/mcp", "transport": "STREAMABLEHTTP"}
        Client(url, headers).call("/gateways", server)
        yield url, headers
