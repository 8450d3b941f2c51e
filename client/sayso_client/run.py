"""`sayso-run -- COMMAND`: opens a session, and starts an agent that holds that session's token alone."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser
from pathlib import Path

from . import options
from .errors import SaysoError
from .session import Session

NO_SESSION, CANNOT_START, NOT_FOUND = 125, 126, 127  # as `env` and `timeout` have them
FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
FORWARDED = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
PR_SET_DUMPABLE = 4


def main() -> None:
    parser = ArgumentParser("sayso-run", description="Open a Sayso session, and run an agent inside it.")
    options.add_session_options(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="-- COMMAND")
    given = parser.parse_args()
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not command:
        parser.error("name the agent's command, as in: sayso-run -- claude")
    if not shutil.which(command[0]):  # before a person is asked to approve anything
        _say(f"{command[0]}: there is no such program")
        sys.exit(NOT_FOUND)
    if sys.platform == "linux":  # or the agent could read the agent token in this process's /proc/PID/environ
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    for number in FORWARDED:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with Session.open(**options.session_options(given), on_wait=_ask_for_approval) as session:
            status = _supervise(command, _environment(session))
    except SaysoError as error:
        _say(f"{command[0]} was not started. {error.message}")
        status = NO_SESSION
    except OSError as error:
        _say(f"{command[0]}: {error.strerror}")
        status = CANNOT_START
    sys.exit(status)


def _say(text: str) -> None:
    print(f"sayso-run: {text}", file=sys.stderr, flush=True)


def _ask_for_approval(link: str) -> None:
    _say(f"Waiting for approval of the session at {link}")


def _environment(session: Session) -> dict[str, str]:
    token = os.environ["SAYSO_AGENT_TOKEN"].strip()
    kept = {name: v for name, v in os.environ.items() if not name.startswith("SAYSO_") and token not in v}
    return {**kept, "SAYSO_URL": session.url, "SAYSO_SESSION_TOKEN": session.token}


def _supervise(command: list[str], env: dict[str, str]) -> int:
    early: list[int] = []  # what comes while the agent starts is neither lost nor leaves it an orphan
    for number in FORWARDED:
        signal.signal(number, lambda number, _: early.append(number))
    agent = subprocess.Popen(command, env=env)

    def forward(number: int, _: object) -> None:
        # A terminal signals the agent itself, and a second Ctrl-C often means "quit now".
        if not (number in FROM_KEYBOARD and _in_foreground()):
            agent.send_signal(number)

    for number in FORWARDED:
        signal.signal(number, forward)
    for missed in early:
        agent.send_signal(missed)
    status = agent.wait()
    return 128 - status if status < 0 else status


def _in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


if __name__ == "__main__":
    main()
