"""Finds the processes that a test's own processes have started, from Linux's /proc."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Process:
    pid: int
    parent: int
    command: list[str]
    directory: str
    started: int  # with the pid, it names one process for good


def running():
    """This user's processes, but for the dead ones that only wait to be collected."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended, or is another user's
            state, parent, *rest = (folder / "stat").read_text(errors="replace").rpartition(")")[2].split()
            command = (folder / "cmdline").read_text(errors="replace").split("\0")[:-1]
            if state != "Z":
                directory = str((folder / "cwd").readlink())
                found.append(Process(int(folder.name), int(parent), command, directory, int(rest[17])))
    return found


def descendants(pid):
    table, found, parents = running(), [], {pid}
    while children := [each for each in table if each.parent in parents]:
        found += children
        parents = {each.pid for each in children}
    return found


def survivors(processes):
    """Those that still run, whoever their parent is by now."""
    alive = {(each.pid, each.started) for each in running()}
    return [each for each in processes if (each.pid, each.started) in alive]
