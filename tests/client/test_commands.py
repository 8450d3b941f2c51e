"""What the client says a command would read, against what real bash and grep then print."""

import random
import subprocess

import pytest

from sayso_client import searches
from sayso_client.commands import files_of
from tests.client.commands import fill_project

pytestmark = pytest.mark.any_stack

STEPS = [
    *("cd src", "cd linked", "cd nowhere", "cd ../src", "cd linked/out", "cd ..", "true", "false"),
    *("cat notes", "cat ../notes", "cat .e*", "cat ../.en?", "cat */*/k*", "cat key", "cat <'.'env"),
    *("cat out/key", "cat ../deep/key", "cat \\.en[a-z]", "sort -- .env", "echo a # it's\ncat .env # '"),
    *("grep -r KEY", "grep -r KEY src", "grep -rv src", "grep -r -v -m 9 src", "grep -R KEY linked"),
    *("grep -r KEY --include='*.py'", "grep -r KEY --exclude=a --include='*.py'", "grep -d recurse KEY"),
    *("grep -rv -e --include=*.py .", "diff -N . src", "diff -rN linked src", "git diff --no-index src ."),
]


@pytest.fixture
def project(tmp_path):
    project = tmp_path.resolve() / "a/b/c/project"  # deep enough that no command climbs out of `tmp_path`
    fill_project(project)
    return project


def test_a_secret_that_bash_prints_was_listed(project):
    choose, printed = random.Random(15).choice, 0
    joined = [
        choose(STEPS[:8])
        + "".join(choose([" && ", "; ", " || ", " | ", " |\n"]) + choose(STEPS) for _ in "ab")
        for _ in range(300)
    ]
    for command in [*STEPS, *joined]:
        found = files_of(command, project)
        assert found, command
        shown = subprocess.run(
            ["bash", "-c", command], cwd=project, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
        outside = [path for path in found["reaches"] if not f"{path}/".startswith(f"{project}/")]
        if b"hunter2" in shown:
            printed += 1
            assert str(project / ".env") in found["reaches"] or ".env" in found["hiddenNames"], command
        assert outside or b"KEY=outside" not in shown, command
    assert printed > 50


@pytest.mark.parametrize(
    "command",
    [None, "cat $FILE", "cat {a,.env}", "(cd ..; ls)", "cd", "cd -", "cat ~root/a", "ls .*", "cat 'a"],
)
def test_nothing_is_said_of_a_command_that_cannot_be_followed(project, command):
    assert files_of(command, project) == {}


def test_nothing_is_said_of_a_folder_that_is_too_large(project, monkeypatch):
    monkeypatch.setattr(searches, "MAX_ENTRIES", 3)
    assert files_of("grep -r KEY .", project) == {}


def test_gitignore_hides_a_file_only_where_ripgrep_obeys_it(project):
    def finds(command):
        return {".env", ".env.local"} & set(files_of(command, project)["hiddenNames"])

    (project / ".gitignore").write_text(".env\nbuild\n")
    (project / "build").mkdir()
    (project / "build/.env.local").touch()
    assert (finds("rg --hidden KEY"), finds("rg --hidden KEY build")) == (set(), {".env.local"})
    subprocess.run(["git", "init", "-q", project / "src"], check=True)
    (project / "src/.env").touch()
    assert finds("rg --hidden KEY") == {".env"}
