"""The Claude Code hook: claims an action before a tool runs, and reports on it afterwards."""

from .hook import main

__all__ = ["main"]
