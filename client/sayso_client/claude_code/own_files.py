"""Tells the files that Claude Code keeps for a conversation, outside the project, from all others."""

import os
from pathlib import Path
from typing import Any


def is_own(place: Path, event: dict[str, Any]) -> bool:
    """Saved tool results, task output, the scratch folder, the project's memory, and plans."""
    transcript, session = event.get("transcript_path"), event.get("session_id")
    if not isinstance(transcript, str) or not isinstance(session, str):
        return False
    project = Path(transcript).resolve().parent  # CONFIGURATION/projects/PROJECT
    if project.parent.name != "projects":
        return False
    # In a worktree the transcript moves to a folder of its own, and earlier files stay where they were.
    memory = project.with_name(project.name.partition("--claude-worktrees-")[0]) / "memory"
    temporary = f"claude-{os.getuid()}"
    return (
        place.is_relative_to(memory)
        or (place.parent == project.parent.parent / "plans" and place.suffix == ".md")
        or any(
            folder.name == session
            and (folder.parent.parent == project.parent or folder.parent.parent.name == temporary)
            for folder in place.parents
        )
    )
