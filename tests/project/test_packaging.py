"""Sayso as it is installed. Only its dependencies come from the environment that runs the tests."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.harness.demo import Terminal, sign_in
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

PACKAGES = ("sayso/", "approvals/", "actions/", "intents/", "audit/", "database/")
ASSETS = ("templates/", "static/")
LITTER = ["sayso-data/secret_key", ".env", "notes.txt", "sayso/__pycache__/cli.pyc", "static/.DS_Store"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources():
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    return {name for name in listed.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def checkout(sources, tmp_path_factory):
    """This working tree as a repository of its own, with the litter that gathers in a used one."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in [*sources, *LITTER]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in sources:
        shutil.copy(ROOT / name, folder / name)
    env = {"PATH": os.environ["PATH"]}
    for command in ("init", "add --all", "-c user.name=Test -c user.email=test@example.com commit -m All"):
        run("git", *command.split(), cwd=folder, env=env)
    for name in LITTER:
        (folder / name).write_text("stray")
    return folder


@pytest.fixture(scope="module")
def dist(checkout, tmp_path_factory):
    """The wheel is built from the sdist, as a release's is."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--directory", folder, "--target"]
    run(*build, "sdist", cwd=checkout)
    [sdist] = folder.glob("*.tar.gz")
    run("tar", "-xf", sdist, cwd=folder)
    run(*build, "wheel", cwd=folder / sdist.name.removesuffix(".tar.gz"))
    [wheel] = folder.glob("*.whl")
    return {"sdist": sdist, "wheel": wheel}


def install(source, folder):
    """Gives an environment in which `sayso` is that installation."""
    site = folder / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    return {"PATH": f"{site / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(site), "TMPDIR": str(folder)}


def assert_pages_have_their_files(http):
    for path in ("/accounts/login/", "/admin/", "/api/docs"):
        page = http.get(path, follow_redirects=True).raise_for_status().text
        files = re.findall(r'"(/static/[^"]+)"', page)
        assert files, path
        for file in files:
            http.get(file).raise_for_status()


def test_the_sdist_holds_the_source_and_nothing_else(dist, sources):
    with tarfile.open(dist["sdist"]) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    about = {"PKG-INFO", "pyproject.toml", "README.md", "LICENSE", ".gitignore"}
    assert held == about | {name for name in sources if name.startswith(PACKAGES + ASSETS)}


def test_the_wheel_holds_the_code_the_templates_and_the_static_files_and_nothing_else(dist, sources):
    with zipfile.ZipFile(dist["wheel"]) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    code = {name for name in sources if name.startswith(PACKAGES)}
    assert held == code | {f"sayso/{name}" for name in sources if name.startswith(ASSETS)}


def test_the_demo_runs_from_a_wheel(dist, tmp_path):
    with Terminal(["sayso", "demo", "--port", "0"], tmp_path, install(dist["wheel"], tmp_path)) as demo:
        visitor = sign_in(demo.value("listening on"), demo.value("Username"), demo.value("Password"))
        assert_pages_have_their_files(visitor.http)
        for _ in ("prices", "session", "patch"):
            visitor.approve(*eventually(visitor.cards))
        demo.says(r"Commit \w+ is on main")


def test_installed_from_a_git_url_a_first_serve_says_how_to_make_the_admin(checkout, tmp_path):
    env = install(f"git+{checkout.as_uri()}", tmp_path)
    with Terminal(["sayso", "serve", "--port", "0"], tmp_path, env) as server:
        advice = server.says(r"There is no admin yet.* run (sayso .*) and then sign in")[1]
        answers = ["--no-input", "--username", "root", "--email", "root@example.com"]
        run(
            *advice.split(), *answers, cwd=tmp_path, env=env | {"DJANGO_SUPERUSER_PASSWORD": "plum-kettle-81"}
        )
        assert_pages_have_their_files(sign_in(server.value("listening on"), "root", "plum-kettle-81").http)
