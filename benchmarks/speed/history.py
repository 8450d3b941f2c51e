"""History, on SQLite. One real session of 20 actions, two with cards, is copied to an action every 2 seconds.

The small and the large install take turns. Pages are loaded by a reviewer, by the actor and by a newcomer who
may see nothing, and the worst ratio is shown. Replay and verification run as commands in a terminal.
"""

import os
import pty
import re
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from tests.harness.processes import environment

from .install import Install, decide
from .table import Row
from .wire import Client, Step, delays, expect

PEOPLE = ("ben", "ana", "new")
SEARCHED = ("resource", "agent", "actor", "operation", "actionId")


def measure(scale: float) -> Iterator[Row]:
    few, some, many = (round(size * scale) for size in (10_000, 100_000, 1_000_000))
    with ExitStack() as stack:
        small, middle, large = (filled(stack.enter_context(Install()), size) for size in (few, some, many))
        yield from commands({few: small, some: middle})
        yield from pages({few: small.serve(), many: large.serve()})
        yield long_session(small, few)


def filled(sayso: Install, total: int) -> Install:
    agent, ben = sayso.serve().session(), sayso.person("ben")
    for decision in ("approve", "reject"):
        for _ in range(3):
            agent.submit("erase", "denied")
            for _ in range(2):
                agent.wait_for(agent.submit("remind", "approved"))
                agent.take_result()
        decide(ben, action := agent.submit("refund", "validated"), decision)
        agent.wait_for(action)
        agent.receive()
    agent.connection.request("DELETE", "/api/v1/session", headers=agent.headers)
    agent.receive()
    sayso.webs[0].stop()
    sayso.run("benchmarks.speed.fill", str(total))
    return sayso


def pages(installs: dict[int, Install]) -> Iterator[Row]:
    submissions: dict[tuple[str, str, int], Step] = {}
    loads: dict[tuple[str, str, int], Step] = {}
    for size, sayso in installs.items():
        agent = sayso.session()
        for _ in range(5):
            agent.submit("refund", "validated")
        submissions["Submit", "DENY", size] = partial(sayso.session().submit, "erase", "denied")
        submissions["Submit", "ALLOW", size] = partial(sayso.session().submit, "lookup", "approved")
        for name in PEOPLE:
            person = sayso.person(name)
            loads["Inbox", name, size] = partial(load, person, "/", "<article", 5 * (name == "ben"))
            loads["History", name, size] = partial(load, person, "/history", "data-row", 50 * (name != "new"))
    # A submission is so short that it needs more and closer turns, or the machine's drift decides the ratio.
    ms, (few, many) = delays(submissions, 40, 10) | delays(loads, 10, 10), installs
    for title in ("Submit", "Inbox", "History"):
        pairs = [(ms[key], ms[*key[:2], few]) for key in ms if key[::2] == (title, many)]
        yield ratio(f"{title}, {many:,} actions against {few:,}", *max(pairs, key=lambda p: p[0] / p[1]))
    actors = {size: sayso.person("ana") for size, sayso in installs.items()}
    searches = {
        (field, size): partial(load, actors[size], f"/history?{field}=nowhere", "data-row", 0)
        for field in SEARCHED
        for size in installs
    }
    took = delays(searches, 5, 3)
    worst = max(((took[field, many], took[field, few]) for field in SEARCHED), key=lambda p: p[0] / p[1])
    yield ratio(f"A search that finds nothing, {many:,} actions against {few:,}", *worst, within=2)


def load(person: Client, path: str, mark: str, count: int) -> None:
    expect(person.call(path).count(mark), count)


def long_session(sayso: Install, length: int) -> Row:
    old, young = sayso.session(), [sayso.session() for _ in range(100)]
    for agent, count in ((old, length - 1), *((each, 9) for each in young)):
        for _ in range(count):
            agent.submit("pay", "approved")
    fresh = iter(young)
    steps = {
        "old": lambda: old.submit("pay", "approved"),
        "young": lambda: next(fresh).submit("pay", "approved"),
    }
    for agent in young:  # the server has hung up on those that were idle
        agent.connection.close()
        agent.connection.connect()
    ms = delays(steps, len(young) - 1, 1)
    return ratio(f"A session's {length:,}th action against its 10th", ms["old"], ms["young"])


def ratio(title: str, large: float, small: float, within: float = 1.2) -> Row:
    result = f"{large / small:.2f}x ({large:.1f} and {small:.1f} ms)"
    return Row(title, result, f"within {within}x", large / small <= within)


def commands(installs: dict[int, Install]) -> Iterator[Row]:
    few, _ = installs
    draft = installs[few].folder / "draft.yaml"
    policies = installs[few].config.read_text().partition("policies:")[2].partition("agents:")[0]
    draft.write_text("policies:" + policies.replace("refund: ASK", "refund: DENY"))
    yield growth("Replay", installs, ["replay", str(draft)], "{:,} replayed")
    yield growth("Audit verification", installs, ["audit", "verify"], "events are intact")


def growth(title: str, installs: dict[int, Install], command: list[str], words: str) -> Row:
    few, some = installs
    (t1, mb1, _), (t2, mb2, bar) = (
        in_terminal(sayso, command, words.format(size)) for size, sayso in installs.items()
    )
    start_up = in_terminal(installs[few], ["check"], "no issues")[0]
    return Row(
        f"{title} of {some:,} actions",
        f"{t2:.1f} s, {mb2:.0f} MB ({few:,}: {t1:.1f} s, {mb1:.0f} MB; start-up: {start_up:.1f} s), "
        f"{'a' if bar else 'no'} bar",
        "linear time, flat memory, a progress bar",
        t2 - start_up <= 1.5 * (t1 - start_up) * some / few and mb2 <= 1.2 * mb1 and bar,
    )


def in_terminal(sayso: Install, command: list[str], words: str) -> tuple[float, float, bool]:
    """Seconds, peak megabytes, and whether it drew a progress bar."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    began, shown, peaks = time.monotonic(), bytearray(), []
    process = subprocess.Popen(
        [sys.executable, "-m", "sayso", *command],
        env=environment(**sayso.env),
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    with suppress(OSError):  # how a terminal says that the program has ended
        while chunk := os.read(screen, 2**16):
            shown += chunk
            # Not `ru_maxrss`, which starts from the peak of this process.
            peaks += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    os.close(screen)
    expect((process.wait(), words if words.encode() in shown else shown[-500:]), (0, words))
    return time.monotonic() - began, max(map(int, peaks)) / 1000, b"%|" in shown
