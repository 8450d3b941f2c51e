"""The client as an agent's author installs it: outside this checkout, with httpx and nothing of Django."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution

import pytest

from tests.harness.processes import ROOT

pytestmark = pytest.mark.any_stack

HTTPX = ["httpx", "httpcore", "h11", "anyio", "idna", "certifi", "typing_extensions"]
AGENT = """
import importlib.metadata, importlib.resources, importlib.util, sayso_client
assert not importlib.util.find_spec("django") and not importlib.util.find_spec("sayso")
assert importlib.resources.files(sayso_client).joinpath("py.typed").is_file()
assert [each[:5] for each in importlib.metadata.requires("sayso-client") if "extra" not in each] == ["httpx"]
with sayso_client.Session.open() as session:
    print(session.call("get_item", {"item": "tea"})["status"])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(checkout):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=checkout / "client")
    return next(checkout.glob("client/dist/*.whl"))


def git_url(checkout):
    for command in ("init", "add --all", "-c user.name=Test -c user.email=test@example.com commit -m All"):
        run("git", *command.split(), cwd=checkout, env={"PATH": os.environ["PATH"]})
    return f"sayso-client @ git+{checkout.as_uri()}#subdirectory=client"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_client_works_without_django(source, gateway, tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(ROOT / "client", checkout / "client", ignore=shutil.ignore_patterns("dist", "*cache*"))
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache", "--python", sys.executable]
    run(sys.executable, "-m", "uv", "pip", "install", *offline, "--target", site, source(checkout))
    shutil.rmtree(checkout)
    for package in map(distribution, HTTPX):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(package.locate_file(name))
    env = {"PYTHONPATH": str(site), "SAYSO_URL": gateway.url, "SAYSO_AGENT_TOKEN": gateway.token()}
    assert run(sys.executable, "-S", "-c", AGENT, env=env, cwd=tmp_path) == "200\n"
