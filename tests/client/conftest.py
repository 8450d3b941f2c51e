from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso_client import Session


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
