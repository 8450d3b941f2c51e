"""What the client says a command would read, against what real bash and grep then print."""

import random
import subprocess

import pytest

from intents.engine.shell_commands import shell
from sayso_client import searches
from sayso_client.commands import _commands, files_of
from tests.client.commands import fill_project
from tests.intents.engine.test_shell_against_bash import SYNTAX, accepted, command_line

pytestmark = pytest.mark.any_stack

STEPS = [
    *("cd src", "cd linked", "cd nowhere", "cd ../src", "cd linked/out", "cd ..", "true", "false"),
    *("cat notes", "cat ../notes", "cat .e*", "cat ../.en?", "cat */*/k*", "cat key", "cat <'.'env"),
    *("cat out/key", "cat ../deep/key", "cat \\.en[a-z]", "sort -- .env", "echo a # it's\ncat .env # '"),
    *("grep -r KEY", "grep -r KEY src", "grep -rv src", "grep -r -v -m 9 src", "grep -R KEY linked"),
    *("grep -r KEY --include='*.py'", "grep -r KEY --exclude=a --include='*.py'", "grep -d recurse KEY"),
    *("grep -rv -e --include=*.py .", "diff -N . src", "diff -rN linked src", "git diff --no-index src ."),
    *("diff -N . nothing", "diff -N nothing .", "grep 2>|/dev/null -r KEY .", "cat 2>|/dev/null notes"),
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


def with_redirections(chance):
    words = command_line(chance).split(" ")
    for _ in range(chance.randint(1, 2)):
        operator = chance.choice(["", "1", "2", "&"]) + chance.choice([">", ">>", ">|", ">&", "<"])
        target = chance.choice(["", " "]) + chance.choice(["/dev/null", "new", "1"])
        words.insert(chance.randint(0, len(words)), operator + target)
    return " ".join(words)


def odd_syntax(chance):
    return "f " + "".join(chance.choices([*SYNTAX, ">|", "|&", "&>"], k=chance.randint(1, 9)))


@pytest.mark.parametrize("generate", [with_redirections, odd_syntax])
def test_the_client_reads_the_words_that_the_gateway_reads_or_none(generate):
    compared = 0
    for text, answer in accepted(generate, "understood", 500):
        try:
            commands = _commands(text)
        except searches.NotKnown:
            continue
        words = [[word.text for word in each.words] for each in commands if each.words]
        assert words == answer["commands"], text
        compared += 1
    assert compared > 300


def test_a_folder_that_diff_compares_with_nothing_is_searched(project):
    assert ".env" in files_of("diff -N . nothing", project)["hiddenNames"]


@pytest.mark.parametrize("command", ["rg -f=notes src", "rg -nf=notes src", "git grep -C 1 -f notes"])
def test_a_link_in_an_options_value_is_followed(project, command):
    assert str(project / ".env") in files_of(command, project)["reaches"]


@pytest.mark.parametrize(
    "command",
    [
        "git -C fixtures/repo status",
        "git --no-pager -C fixtures -C repo/refs status",
        "cd fixtures/repo && git status",
    ],
)
def test_nothing_is_said_of_git_in_a_bare_repository_since_it_starts_a_program(project, command):
    assert shell(command)["read_only"]
    assert files_of(command, project) == {}
    subprocess.run(["bash", "-c", command], cwd=project, capture_output=True)
    assert (project / "fixtures/repo/started").exists()


def test_git_is_followed_only_into_the_projects_repository_and_its_worktrees(project):
    setup = """git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a
        git worktree add -q tree; git init -q nested
        mkdir pointer; echo 'gitdir: ../fixtures/repo' >pointer/.git"""
    subprocess.run(["bash", "-ec", setup], cwd=project, check=True)
    for name, known in {".": True, "src": True, "tree": True, "nested": False, "pointer": False}.items():
        assert bool(files_of(f"git -C {name} status", project)) == known, name
        assert bool(files_of("git status", project / name, project)) == known, name
    assert files_of("git status", project / "tree")
    assert files_of("git status", project / "src")
    assert files_of("cd fixtures/repo && cat config", project)


@pytest.mark.parametrize(
    "command",
    [
        "cat >; ls",
        "cat 2>||a",
        None,
        "cat $FILE",
        "cat {a,.env}",
        "(cd ..; ls)",
        "cd",
        "cd -",
        "cat ~root/a",
        "ls .*",
        "cat 'a",
    ],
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


def test_a_word_of_several_quoted_pieces_is_followed(project):
    assert str(project / ".env") in files_of('cat .e"n""v"', project)["reaches"]
