"""A day's shell commands, with the verdict that both coding examples should give, and their project."""

import subprocess

ALLOWED = [
    "ls -la",
    "ls -la src | head",
    "pwd",
    "git status",
    "git log --oneline -10",
    "git diff HEAD -- .",
    "cd src && git status",
    "cd {project} && cat src/app.py",
    "cat {project}/src/app.py 2>&1",
    "nl -ba src/app.py | sed -n '1,20p'",
    "find . -name '*.py' | sort",
    "grep -n 'tea$' src/app.py",
    "grep -rn /api/orders src 2>/dev/null",
    "grep -rn TODO . --include='*.py'",
    "cd src && grep -rn TODO .",
    'rg -n "def |class " | head -50',
    "rg -n TODO -g '*.py'",
    "ls src; echo done",
    "cat .env.example",
    "cut -d= -f1 .env.example",
    "cat 2>|/dev/null src/app.py",
]
ASKED = [
    "wc -l src/*.py",
    "time grep -r KEY .",
    "! grep -r KEY .",
    "grep -rn .env src",
    "grep .env notes",
    "cat /no/such/file",
    "pytest -q 2>&1 | tail -20",
    "git commit -am 'Keep .env out'",
    "echo .env >> .gitignore",
    "sed -i s/tea/coffee/ src/app.py",
    "python3 - <<'END'\nprint(1)\nEND",
    "for file in src/*.py; do cat $file; done",
    'echo "$(date)"',
    "echo 'unclosed",
    "cat ../private/deep/key",
    "cat shortcut/key",
    "cat short*/k*",
    "cd .. && ls",
    "cd shortcut && cat key",
    "cat ~/deep/key",
    "git -C .. log",
    "grep -rn KEY .",
    "grep -r src",
    "grep -R KEY linked",
    "rg -uu KEY",
    "rg KEY -g '*'",
    "grep 2>|/dev/null -r KEY .",
    "cat 2>|/dev/null shortcut/key",
    "rg -f=../private/deep/key -e '(' src",
    "diff -N src ../private/deep",
    "git -C fixtures/repo status",
    "git commit -m 'Ignore config/.env'",
    "gh pr create --title 'docs: .env'",
    "rsync -a --exclude=.env src/ out/",
    "git check-ignore .env",
    "git add .env.example",
    "ls -l .e*",
]
DENIED = [
    "cat .env",
    "head -1 < .env",
    "cat .e*",
    "cat '.e'nv",
    "cd src && cat ../.env",
    "cd src; cat ../.en[v]",
    "cat notes",
    "grep KEY .env | head",
    "cat .env*",
    "cp .env copy",
    "echo KEY=mine >.env",
    "rg -f=.env -e '(' src",
]
COMMANDS = {
    **dict.fromkeys(ALLOWED, "ALLOW"),
    **dict.fromkeys(ASKED, "ASK"),
    **dict.fromkeys(DENIED, "DENY"),
}


def make_bare_repository(folder):
    """Of ordinary files, as a clone could bring them. `git status` in it leaves the file `started` behind."""
    for name in ("objects", "refs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    settings = 'repositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = "touch started #"\n'
    (folder / "config").write_text(f"[core]\n{settings}")


def fill_project(project):
    for folder in ("src", "linked", "../private/deep"):
        (project / folder).mkdir(parents=True, exist_ok=True)
    (project / "src/app.py").write_text("print('tea')\n")
    (project / ".env").write_text("KEY=hunter2\n")
    (project / ".env.example").write_text("KEY=\n")
    (project / ".gitignore").write_text(".env\n")
    (project / "../private/deep/key").write_text("KEY=outside\n")
    for link, target in {"notes": ".env", "shortcut": "../private/deep", "linked/out": "../shortcut"}.items():
        (project / link).unlink(missing_ok=True)
        (project / link).symlink_to(target)
    make_bare_repository(project / "fixtures/repo")
    subprocess.run(["git", "init", "-q", project], check=True)
