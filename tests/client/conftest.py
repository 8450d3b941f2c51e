import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso_client import Session
from tests.client.drivers.copilot import Runtime
from tests.client.drivers.omnigent import Engine
from tests.client.model import Model
from tests.client.relay import Relay


@pytest.fixture
def session(gateway):
    with Session.open(agent_token=gateway.token(), url=gateway.url) as session:
        yield session


@pytest.fixture
def background():
    """Starts a call that will wait, and gives its future."""
    pool = ThreadPoolExecutor(64)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture(scope="session")
def loop():
    """An event loop that runs on while a test does something else."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(scope="session")
def run(loop):
    return lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(120)


@pytest.fixture
def relay(bare_gateway):
    relay = Relay(bare_gateway)
    yield relay
    relay.close()


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


@pytest.fixture(scope="session")
def copilot(run, tmp_path_factory):
    runtime = Runtime(tmp_path_factory.mktemp("copilot"), run)
    yield runtime
    run(runtime.client.stop())
    runtime.unused.close()


@pytest.fixture(scope="session")
def omnigent(tmp_path_factory):
    engine = Engine(tmp_path_factory.mktemp("omnigent"))
    yield engine
    engine.close()
