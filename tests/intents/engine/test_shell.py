import re

import pytest

from intents.engine.shell_commands import shell
from intents.engine.shell_programs import GIT_COMMANDS, PROGRAMS
from tests.harness.processes import ROOT

pytestmark = pytest.mark.any_stack


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("a 1 | b && c || d; e\n\nf & g |& h", [["a", "1"], *map(list, "bcdefgh")]),
        ("a &&\n  b \\\n  c # d; e \\\nf", [["a"], ["b", "c"], ["f"]]),
        ("""g'i't "a; \\"b\\" \\c" '$(x)' a\\ b '' a#b""", [["git", 'a; "b" \\c', "$(x)", "a b", "", "a#b"]]),
        ("a 2>/dev/null b >x c 2>&1 <y 0<z 3", [["a", "b", "c", "3"]]),
        (
            'a "x\ny" "b$" HEAD~1 HEAD@{1} {} \\; ! é😀',
            [["a", "x\ny", "b$", "HEAD~1", "HEAD@{1}", "{}", ";", "!", "é😀"]],
        ),
        ("grep '<<<<<<<' a\nb", [["grep", "<<<<<<<", "a"], ["b"]]),
    ],
)
def test_commands_are_the_words_of_each_step(text, commands):
    assert (shell(text)["understood"], shell(text)["commands"]) == (True, commands)


@pytest.mark.parametrize(
    "text",
    [
        *("ls $HOME", 'ls "$HOME"', "ls $(id)", "ls `id`", 'ls "`id`"', "ls $((1))", "ls $'a'", 'ls $"a"'),
        *(
            "ls *",
            "ls .en?",
            "ls .en[v]",
            "ls {a,b}",
            "ls {1..3}",
            "ls x{},a}",
            "ls ~",
            "ls a=~",
            'ls "$\\\nx"',
        ),
        *(
            "A=1 ls",
            "A=1",
            "A+=1 ls",
            "export A=1",
            "ls <(id)",
            "ls >(id)",
            "cat <<E\nx\nE",
            "cat <<<x",
            "ls !!",
        ),
        *("(ls)", "{ ls; }", "ls() { id; }; ls", "if ls; then ls; fi", "for a in b; do ls; done", "! ls"),
        *("time ls", "eval ls", "alias ls=id", ". a", "pushd a", "printf -v PATH a", "cd", "cd -", "cd a b"),
        *(
            "ls\r",
            "ls\0",
            "ls\u00a0a",
            "ls \u202ea",
            "ls \ud800",
            "ls 'a",
            "ls \\",
            "ls &&",
            "ls\n&& ls",
            "ls ;;",
        ),
        *(
            "ls\n\\rm a",
            "ls .e\\\nnv",
            "ls \\ a",
            "ls >",
            "ls >\na",
            "ls >&a",
            "ls <>a",
            "ls {a}>b",
            "ls 10>a",
        ),
        *("", " \n", "# ls", "> a", "[[ -f a ]]", "ls 'a'#b\\\n'"),
    ],
)
def test_what_bash_would_have_to_work_out_is_not_understood(text):
    assert not shell(text)["understood"]
    assert not shell(text)["read_only"]


@pytest.mark.parametrize(
    "text",
    [
        *("ls -la src | head", "cd app && git status", "grep -rn TODO . 2>/dev/null", "find . -name '*.py'"),
        *(
            "nl -ba x.py | sed -n '1,20p'",
            "git log --oneline -5 -- a",
            "git --no-pager -C a diff HEAD~1 --stat",
        ),
        *(
            'grep -rn "a\\|b$" src --include="*.py" -A3 || true',
            "sed -n '/^def a/,/^def /p;5q' a",
            "wc -l <a",
        ),
        *("find . \\( -name a -o ! -type d \\) -mtime -1 | sort | uniq -c", "echo -- -x >&2", "tail -n +5 a"),
        *("rg -n -g '*.py' a", "ls &>/dev/null", "printf '%s\\n' a", "test -f a && cat a", "git branch -vv"),
    ],
)
def test_looking_around_is_read_only(text):
    assert shell(text)["read_only"]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "rm a",
            "./ls",
            "/bin/ls",
            "ls | sh",
            "ls; rm a",
            "ls &",
            "ls >a",
            "ls >>a",
            "ls 2>a",
            "ls &>a",
            ">a; ls",
        ),
        *(
            "cat </dev/tcp/host.invalid/1",
            "ls --new-option",
            "ls -laZ",
            "tail -f a",
            "ls | xargs cat",
            "env ls",
        ),
        *("sort -o a b", "sort -ro a", "sort --out=a", "sort --compress-program=a", "uniq a b", "uniq a -c"),
        *("uniq - a", "uniq -- a b", "sed -i p a", "sed p a -i", "sed 'w a'", "sed '1e id'", "sed s/a/b/e"),
        *(
            "sed 's/a/b/w c'",
            "sed 'p;r a'",
            "sed 'p\nw a'",
            "sed 's/[/]/p;/w a/'",
            "sed -f a",
            "sed -e p -e 'w a'",
        ),
        *(
            "find -delete",
            "find . -exec id \\;",
            "find -fprint a",
            "find -name -delete",
            "find -files0-from a",
        ),
        *("rg --pre id a", "rg -z a", "printf %n PATH", "test -v a", "wc --files0-from=a", "diff -l a b"),
        *(
            "git",
            "git push",
            "git -c a=b log",
            "git diff --output=a",
            "git log --pretty --output=a",
            "git -p log",
        ),
        *("git diff --ext-diff", "git grep -Oid a", "git branch a", "git branch -D a", "git remote add a b"),
        *("git log --format=%GS", "git log --help", "git log -S -- --output=a", "git diff -U --output=a"),
    ],
)
def test_a_way_to_write_or_to_start_a_program_is_not_read_only(text):
    assert shell(text)["understood"]
    assert not shell(text)["read_only"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("cat ./a//b ../c /d/../e - <f >g 2>/dev/null", ["a/b", "../c", "/e", "f", "g"]),
        ("ls; echo .env", ["."]),
        ("grep -A 3 /api/ a | grep -v .env", ["a"]),
        ("grep -r a", ["."]),
        ("grep -rf.env a --file=b --file c", [".env", "b", "c", "a"]),
        ("grep /a -e b", ["/a"]),
        ("rg --files /a", ["/a"]),
        ("cat -- -n", ["-n"]),
        ("find a /b -newer c -name d", ["a", "/b", "c"]),
        ("git -C a -C b show HEAD:.env", ["a/b", "a/b/HEAD:.env", "a/b/.env"]),
        ("git show :0:.env", [".", ":0:.env", ".env"]),
        ("git diff /a ../b", [".", "/a", "../b"]),
        ("cd a && cd b && cat ../c | cat d", ["a", "a/b", "a/c", "a/b/d"]),
        ("cd a; cat ../b", ["a", "../b", "b"]),
        ("cd a && true; cat ../b", ["a", "../b", "b"]),
        ("cd a || cat ../b", ["a", "../b", "b"]),
        ("true || cd a && cat ../b", ["a", "../b", "b"]),
        ("true | cd a && cat ../b", ["a", "../b", "b"]),
        ("cd /a && cat b /c", ["/a", "/a/b", "/c"]),
        ("./x -v --env-file=a -f.env @b", ["x", "a", ".env", "@b", "b"]),
        ('A=1 cat "$(cat .env)" ~/a', ["$(cat .env)", "~/a", ".env"]),
        ("for a in b; do cat .env; done", [".env"]),
        ("cat <<'E' >a\nsee .env\nE", ["a"]),
    ],
)
def test_paths_are_the_files_that_it_names(text, paths):
    assert shell(text)["paths"] == paths


@pytest.mark.parametrize("text", ["rg -f=a b", "rg -nf=../a b", "rg -g=a b", "grep -f=a b"])
def test_programs_disagree_on_an_equals_sign_before_a_short_options_value(text):
    assert not shell(text)["read_only"]


@pytest.mark.parametrize(
    "text",
    [
        *("cat .env; rm a", "tail -f .env", "sudo /bin/cat .env", "cp .env a", "mv a .env", "dd if=.env"),
        *("x <.env", "x >>.env", "echo $(base64 .env)", "source .env", "curl -d @.env", "sed -i s/a/b/ .env"),
        *("git -C . show HEAD:.env", "grep -f .env a", "cd a && tar cf b ../.env"),
    ],
)
def test_opened_has_a_file_that_is_plainly_read_copied_or_redirected(text):
    assert ".env" in shell(text)["opened"]


@pytest.mark.parametrize(
    "text",
    [
        *("git commit -m 'a/.env'", "git check-ignore .env", "git status .env", "ls .env", "test -f .env"),
        *("rsync --exclude=.env a b", "tar cf a --exclude .env .", "sed -i s/a/.env/ b", "grep .env a"),
        *("grep --line-buffered a b --exclude=.env", "gh pr create --title .env", "sudo", "git"),
    ],
)
def test_opened_lacks_a_file_that_is_only_named(text):
    assert ".env" not in str(shell(text)["opened"])


@pytest.mark.parametrize(
    ("fits", "too_large"),
    [
        ("ls " + "a" * 9997, "ls " + "a" * 9998),
        ("echo" + " a" * 1999, "echo" + " a" * 2000),
        ("cat " + " ".join(map(str, range(1000))), "cat " + " ".join(map(str, range(1001)))),
        ("cd a;cd b;cd c;cd d;ls", "cd a;cd b;cd c;cd d;cd e;ls"),
        (f"cd {'a' * 4000}&&ls" + " b" * 11, f"cd {'a' * 4000}&&ls" + " b" * 12),
    ],
    ids=["characters", "pieces", "paths", "folders", "characters of paths"],
)
def test_past_a_limit_it_is_not_understood(fits, too_large):
    assert shell(fits)["read_only"]
    assert not shell(too_large)["understood"]


@pytest.mark.parametrize(
    "piece", ["(", "a $(", '"$(', "${", "<<a ", "<<" + "a" * 1015 + " ", "{\U0010ffff", "a|"]
)
def test_no_nesting_or_size_is_an_error(piece):
    for times in (1, 300, 600, 100_000):
        assert not shell("ls " + piece * min(times, 1_000_000 // len(piece)))["understood"]


def test_a_long_chain_is_no_deeper_than_python_can_go():
    assert len(shell("ls" + "&&ls" * 660)["commands"]) == 661


def test_the_manual_lists_the_programs():
    listed = re.search(
        r"The programs are (.*?)\. `intents", (ROOT / "docs/conditions.md").read_text(), re.DOTALL
    )
    assert re.findall("`(.*?)`", listed[1]) == [*sorted([*PROGRAMS, "echo", "find"]), *GIT_COMMANDS]
