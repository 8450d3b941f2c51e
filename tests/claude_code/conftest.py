import pytest

from tests.harness.commands import client_environment
from tests.harness.processes import ROOT


@pytest.fixture
def project(tmp_path):
    project = tmp_path.resolve() / "project"
    (project / "src").mkdir(parents=True)
    (project / "src/app.py").write_text("print('tea')\n")
    (project / ".env").write_text("KEY=hunter2\n")
    (project.parent / "private/deep").mkdir(parents=True)
    (project / "shortcut").symlink_to(project.parent / "private/deep")
    return project


@pytest.fixture
def alice(bare_gateway):
    files = [ROOT / "examples/claude-code" / name for name in ("operations.yaml", "gateway.yaml")]
    bare_gateway.apply("---\n".join(file.read_text() for file in files))
    return bare_gateway.person("alice")


@pytest.fixture
def env(bare_gateway, alice, project, tmp_path):
    session = bare_gateway.session("claude-code", "alice", params={"project": str(project)})
    alice.approve(alice.cards()[0])
    return client_environment(tmp_path, SAYSO_URL=bare_gateway.url, SAYSO_SESSION_TOKEN=session.token)
