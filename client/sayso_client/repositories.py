"""Which repository git would use in a folder. Worked out without git, which would obey its configuration."""

import os
from pathlib import Path


def finds_another_repository(folder: Path, project: Path) -> bool:
    """Whether git would find one that is neither the project's nor a worktree of it."""
    for parent in _upwards(folder):
        if os.path.lexists(parent / ".git"):
            own = next((up / ".git" for up in _upwards(project) if (up / ".git").exists()), None)
            return own is None or _shared_folder(parent / ".git") != _shared_folder(own)
        # A bare repository is made of ordinary files, so it can arrive in a clone.
        if os.path.lexists(parent / "HEAD") and any(
            (parent / name).exists() for name in ("refs", "commondir")
        ):
            return True
    return False


def _upwards(folder: Path) -> list[Path]:
    real = folder.resolve()
    return [real, *real.parents]


def _shared_folder(dot_git: Path) -> Path:
    """The folder that holds the configuration. A worktree's `.git` is a file that points below it."""
    if not dot_git.is_file():
        return dot_git.resolve()
    with dot_git.open("rb") as file:
        pointer = os.fsdecode(file.read(10_000)).removeprefix("gitdir: ").rstrip("\r\n")
    target = (dot_git.parent / pointer).resolve()
    return target.parent.parent if target.parent.name == "worktrees" else target
