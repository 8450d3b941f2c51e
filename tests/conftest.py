import asyncio
import gc
import os
import shutil
import signal
from contextlib import closing

import pytest
from django.core.management import call_command
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from tests.actions.git.remote import Remote
from tests.harness import gitea as gitea_server
from tests.harness import services
from tests.harness.company import Company
from tests.harness.database import wipe
from tests.harness.gateway import Gateway
from tests.harness.processes import Sayso
from tests.harness.target import Target

pytest_plugins = ["tests.harness.skips"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # as the `sayso` command does
# A background job ignores Ctrl-C, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


# Each file runs on one worker. The folders with long files start first, so that the workers end together.
FIRST_FOLDERS = ["faults", "client", "release", "sayso", "admin", "approvals", "project"]


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "on_postgres: locks, SQL or Redis bear on it, so CI runs it on both stacks"
    )


def pytest_collection_modifyitems(items):
    places = {f"tests/{folder}": place for place, folder in enumerate(FIRST_FOLDERS)}
    items.sort(key=lambda item: places.get("/".join(item.nodeid.split("/")[:2]), len(places)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The agent SDKs load millions of objects, which every full garbage collection would walk again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    if os.environ.get("SAYSO_TEST_STACK") == "postgres" and not services.installed():
        pytest.skip(services.HINT)
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)


@pytest.fixture(scope="session")
def saved_company(django_db_setup, django_db_blocker, tmp_path_factory):
    """`database` and `server` depend on it, so that it is made before anything else is stored."""
    with django_db_blocker.unblock():
        return Company(tmp_path_factory.mktemp("company"))


@pytest.fixture
def database(saved_company, django_db_blocker):
    """The database, with real commits, so that a server sees what a test writes."""
    with django_db_blocker.unblock():
        yield
        wipe()


def running(service):
    if not services.installed():
        pytest.skip(services.HINT)
    with closing(service()) as made:
        yield made.start()


@pytest.fixture(scope="session")
def postgres():
    """For tests that bring a database of their own, whichever stack the harness has."""
    yield from running(services.Postgres)


@pytest.fixture(scope="session")
def redis():
    yield from running(services.Redis)


@pytest.fixture(scope="session")
def gitea():
    if not gitea_server.PROGRAM.exists():
        pytest.skip(gitea_server.HINT)
    with closing(gitea_server.Gitea()) as made:
        yield made.start()


@pytest.fixture(scope="session")
def server(saved_company):
    """One process on SQLite. With SAYSO_TEST_STACK=postgres, a worker runs beside it."""
    server = Sayso("serve", "--port", 0, fresh=True)
    worker = Sayso("worker", fresh=True) if os.environ.get("REDIS_URL") else None
    try:
        if worker:
            worker.says("worker is running")
        yield server
    finally:
        server.stop()
        if worker:
            worker.stop()


@pytest.fixture
def bare_gateway(server, database, tmp_path):
    """A running server with nothing configured."""
    gateway, logged = Gateway(server.url, tmp_path), len(server.log)
    yield gateway
    gateway.close()
    assert "Internal Server Error" not in server.log[logged:], server.log[logged:]


@pytest.fixture
def shop():
    target = Target()
    yield target
    target.close()


@pytest.fixture
def remote(tmp_path):
    remote = Remote(tmp_path)
    remote.commit({"a.txt": b"one\ntwo\nthree\n", "src/b.txt": b"b\n"})
    return remote


@pytest.fixture
def gateway(bare_gateway, saved_company, shop, tmp_path):
    """A running server with harness/company.yaml applied. Its repository exists once `remote` is named."""
    saved_company.restore(repo=str(tmp_path / "remote.git"), shop=shop.url)
    return bare_gateway


@pytest.fixture(scope="session")
def chromium_program():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on PATH (Debian: apt-get install chromium chromium-headless-shell)")
    return program


@pytest.fixture(scope="session")
def launched_chromium(chromium_program):
    # The same engine without the browser's own windows, which opens a page for a third of the work.
    program = shutil.which("chromium-headless-shell") or chromium_program
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        loop = asyncio.get_running_loop()
        yield browser, loop
        asyncio._set_running_loop(loop)
        browser.close()


@pytest.fixture
def chromium(launched_chromium):
    """Playwright leaves its loop marked as running on this thread, which would fail a later `asyncio.run`."""
    browser, loop = launched_chromium
    asyncio._set_running_loop(loop)
    yield browser
    asyncio._set_running_loop(None)


@pytest.fixture
def whole_chromium(chromium, chromium_program):
    """For what the headless shell lacks. Name it before `browse`, whose pages must close first."""
    browser = chromium.browser_type.launch(executable_path=chromium_program)
    yield browser
    browser.close()


@pytest.fixture
def browse(chromium, bare_gateway):
    """Opens a page as a person, or with None as a stranger. A script error or CSP breach fails the test."""
    contexts, faults = [], []

    def browse(name, path="/", browser=chromium, **options):
        context = browser.new_context(base_url=bare_gateway.url, **options)
        contexts.append(context)
        cookies = bare_gateway.cookies(name) if name else {}
        context.add_cookies([{"name": k, "value": v, "url": bare_gateway.url} for k, v in cookies.items()])
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page = context.new_page()
        page.goto(path)
        return page

    yield browse
    for context in contexts:
        context.close()
    assert not faults
