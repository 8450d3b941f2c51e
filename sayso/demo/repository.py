"""A real git repository with one bug in it."""

import os
import subprocess
from pathlib import Path

PRICES = '''"""What a basket costs. Amounts are in cents."""


def discounted(price, percent):
    return price - price * percent


def total(prices, percent=0):
    return sum(discounted(price, percent) for price in prices)
'''


def create(path: Path) -> None:
    """A bare one, since git refuses a push to a branch that is checked out."""
    # The visitor's own git settings could ask for a signature or run hooks.
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*arguments: str, given: str = "") -> str:
        command = ["git", "-c", "user.name=Shop", "-c", "user.email=shop@example.com", *arguments]
        return subprocess.check_output(command, input=given, cwd=path, env=env, text=True).strip()

    path.mkdir()
    git("init", "--quiet", "--bare", "--initial-branch=main")
    blob = git("hash-object", "-w", "--stdin", given=PRICES)
    tree = git("mktree", given=f"100644 blob {blob}\tprices.py\n")
    git("update-ref", "refs/heads/main", git("commit-tree", tree, "-m", "Work out the price of a basket"))
