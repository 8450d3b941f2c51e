from contextlib import closing

import pytest

from tests.harness import services


def running(service):
    if not services.installed():
        pytest.skip(services.HINT)
    with closing(service()) as made:
        yield made.start()


@pytest.fixture(scope="session")
def postgres():
    yield from running(services.Postgres)


@pytest.fixture(scope="session")
def redis():
    yield from running(services.Redis)
