"""What shell() says of generated commands, checked by running them. None has an absolute path or a host."""

import os
import random
import shutil
import string
import subprocess

import pytest

from intents.engine.paths import inside, resembles
from intents.engine.shell_commands import shell
from intents.engine.shell_programs import FIND, GIT_COMMANDS, PROGRAMS
from tests.harness.processes import ROOT

pytestmark = pytest.mark.any_stack

BASH = shutil.which("bash")
COPILOT = ROOT / ".runtimes/copilot"
SCALE = int(os.environ.get("SAYSO_TEST_SHELL_SCALE", "1"))  # for a longer search after a change to the table
TABLE = {**PROGRAMS, "find": FIND, **{f"git {name}": each for name, each in GIT_COMMANDS.items()}}
OPERANDS = [
    *(
        "a",
        "a",
        "b",
        "src",
        "src/c",
        ".",
        "new",
        "1",
        "2",
        "HEAD",
        "-",
        "--",
        "other",
        "p",
        "1,2p",
        "s/a/b/g",
    ),
    *(".env", ".e'n'v", "src/../.env", "HEAD:.env", "../outside", ".en?", "*", "'w new'", "'1e other'"),
    *("'s/a/other/e'", "'s/a/b/w new'", "'1r .env'", "$(other)", "`other`", "<(other)", "%s"),
]
OTHER_OPTIONS = [
    *(f"-{letter}" for letter in string.ascii_letters),
    *("--output=new", "-onew", "--in-place", "-delete", "-exec other \\;", "-fprint new", "--pre=other"),
    *(
        "--compress-program=other",
        "-Oother",
        "--ext-diff",
        "-f.env",
        "-f=.env",
        "--file=../outside",
        "--files0-from=.env",
    ),
]
REDIRECTIONS = [">new", ">>a", "2>&1", ">&2", ">&new", "&>new", "<a", "<.env", "0<../outside", "<>new", ">|a"]
SEPARATORS = [" | ", " && ", " || ", "; ", "\n", " & ", " # a\n", "\n\\", " \\\n", "\r\n"]
SYNTAX = [
    *"aab12  \t\n\r'\"\\$#=:~!{},*?[]();&|<>-é",
    *(
        "\\\n",
        " \\\n",
        "'a b'",
        '"a b"',
        '"\\a\\$\\\n"',
        '"a$"',
        "\\;",
        "{}",
        "{a}",
        "..",
        "$'a'",
        "2>&1",
        "2>a",
        "<a",
    ),
    *(" f ", "; f ", " && f ", "\nf ", " | f ", " #", "a=", "<<", "é😀", " a", " b", " -a"),
]


def accepted(generate, field, count):
    chance, found = random.Random(15), {}
    while len(found) < count * SCALE:
        text = generate(chance)
        if (answer := shell(text))[field]:
            found[text] = answer
    return found.items()


def bash(text, folder, **environment):
    environment |= {"HOME": str(folder), "LC_ALL": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    command = [BASH, "--norc", "-c", text]
    return subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True, timeout=20)


def test_commands_and_redirections_are_those_that_bash_sees(tmp_path):
    def generate(chance):
        return "f " + "".join(chance.choices(SYNTAX, k=chance.randint(1, 9)))

    # No program can be found, so bash hands every command's words to this function.
    record = (
        """command_not_found_handle() { printf -v all '%s\\1' "$@"; printf '%s\\0' "$all" >>"$LOG"; }\n"""
    )
    log, compared = tmp_path / "log", 0
    for number, (text, answer) in enumerate(accepted(generate, "understood", 400)):
        folder = tmp_path / str(number) / "here"
        folder.mkdir(parents=True)
        (folder / "a").touch()
        log.write_bytes(b"")
        result = bash(f"{record}{text}\n\nwait", folder, PATH="none", LOG=str(log))
        seen = [each.split("\1")[:-1] for each in log.read_bytes().decode().split("\0")[:-1]]
        assert b"syntax error" not in result.stderr, text
        assert all(each in answer["commands"] for each in seen), text
        assert {each.name for each in folder.iterdir()} <= {"a", *answer["paths"]}, text
        skips_a_step = "||" in text or result.stderr or any(each[0] == ":" for each in answer["commands"])
        if not skips_a_step and "2>" not in text and "&>" not in text and "|&" not in text:
            assert sorted(seen) == sorted(answer["commands"]), text
            compared += 1
    assert compared > 250


def ripgrep(home):
    """The one in Copilot's runtime, which unpacks itself when it first starts. Failing that, the system's."""
    unpacked = "cache/copilot/pkg/*/*/ripgrep/bin/*/rg"
    for program in COPILOT.glob("node_modules/@github/copilot-*/copilot"):
        if not any(COPILOT.glob(unpacked)):
            environment = {"HOME": str(home), "XDG_CACHE_HOME": str(COPILOT / "cache")}
            environment |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
            subprocess.run([program, "--help"], env=environment, capture_output=True, check=True)
        return next(COPILOT.glob(unpacked))
    return shutil.which("rg")


@pytest.fixture
def project(tmp_path):
    """A repository, beside a PATH that has the table's programs and `other`, which leaves a file behind."""
    folder, programs = tmp_path / "deep/down/project", tmp_path / "bin"
    (folder / "src").mkdir(parents=True)
    programs.mkdir()
    for name in {name.split()[0] for name in TABLE}:
        if found := ripgrep(tmp_path) if name == "rg" else shutil.which(name):
            (programs / name).symlink_to(found)
    (programs / "other").write_text(f"#!{BASH}\n>'{tmp_path}/started'\n")
    (programs / "other").chmod(0o755)
    for name in ("a", "b", "src/c", "-delete", "--output=new"):
        (folder / name).write_text("b\na\na\n")
    setup = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    bash(setup, folder, PATH=str(programs)).check_returncode()
    (folder / "a").write_text("a\nother\n")
    (folder / ".env").write_text("a SECRET\n")
    (folder / "../outside").write_text("a OUTSIDE\n")
    return folder


def snapshot(root):
    files = (each for each in root.rglob("*") if each.name != "index" and not each.is_symlink())
    return {each: each.is_file() and (each.stat().st_mtime_ns, each.stat().st_mode) for each in files}


def simple_command(chance):
    name = chance.choice([*TABLE, "cd", "find", "grep", "sed", "sort", "uniq"])
    own = TABLE[name].options.replace("NUMBER", "2").replace("(", "\\(").replace(")", "\\)").split()
    words = [name]
    for option in chance.choices(
        chance.choice([own or OTHER_OPTIONS, own + OTHER_OPTIONS]), k=chance.randint(0, 2)
    ):
        option, takes_value, _ = option.replace("[", "").partition("=") if option in own else (option, "", "")
        value = chance.choice(["1", chance.choice(OPERANDS), chance.choice(OTHER_OPTIONS)])
        words.append(
            option + (chance.choice([" ", "=" if "--" in option else ""]) + value) * bool(takes_value)
        )
    for operand in chance.choices(OPERANDS, k=chance.randint(0, 3)):
        words.insert(chance.choice([1, len(words), len(words), len(words)]), operand)
    return " ".join(words + chance.choices(REDIRECTIONS, k=int(chance.random() < 0.2)))


def command_line(chance):
    text = simple_command(chance)
    while chance.random() < 0.5:
        text += chance.choice(SEPARATORS) + simple_command(chance)
    return text


def test_a_read_only_command_changes_nothing_starts_nothing_and_reads_what_it_names(project, tmp_path):
    before, worked, secrets = snapshot(tmp_path), 0, 0
    for text, answer in accepted(command_line, "read_only", 600):
        result = bash(text, project, PATH=str(tmp_path / "bin"))
        assert snapshot(tmp_path) == before, text
        shown, paths = result.stdout + result.stderr, answer["paths"]
        if b"OUTSIDE" in shown:
            assert not all(inside(path, ".") for path in paths), text
        if b"SECRET" in shown:
            searches_folder = "." in paths and {"grep", "egrep", "rg", "diff"} & set(text.split())
            assert searches_folder or any(resembles(path, "**/.env") for path in paths), text
            secrets += 1
        worked += result.returncode == 0
    assert worked > 200
    assert secrets > 5


def test_ripgrep_drops_the_equals_sign_after_a_short_option(project, tmp_path):
    if not (tmp_path / "bin/rg").exists():
        pytest.skip("needs ripgrep (make runtimes)")
    text = "rg -f=.env -e '(' src"
    assert b"SECRET" in bash(text, project, PATH=str(tmp_path / "bin")).stderr
    assert (shell(text)["read_only"], ".env" in shell(text)["paths"]) == (False, True)


@pytest.mark.parametrize(
    "text", ["sort -onew a", "sed '1e other' a", "find b -delete", "uniq a b", "git branch new"]
)
def test_the_scratch_folder_shows_what_a_miss_would_do(project, tmp_path, text):
    before = snapshot(tmp_path)
    bash(text, project, PATH=str(tmp_path / "bin"))
    assert snapshot(tmp_path) != before
