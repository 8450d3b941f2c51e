import pytest

from tests.actions.git.remote import Remote


@pytest.fixture
def remote(tmp_path):
    remote = Remote(tmp_path)
    remote.commit({"a.txt": b"one\ntwo\nthree\n", "src/b.txt": b"b\n"})
    return remote
