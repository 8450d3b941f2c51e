"""Submit to stored verdict, in one process on SQLite, beside Omnigent and the floor.

Every party gets an ALLOW and a DENY in turn, from one client for the delay and from 16 for the rate. Each
client has a session of its own. The parties take turns, and each figure is the median of all turns.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle
from statistics import median

from . import omnigent
from .install import Agent, Install, bearer
from .table import Row
from .wire import Client, Step, delays, rate

CLIENTS = 16
FLOOR = {"DJANGO_SETTINGS_MODULE": "benchmarks.speed.floor.settings"}
KEYS = "Key.objects.bulk_create(Key(secret=n) for n in range(1000))"


def measure(scale: float) -> Iterator[Row]:
    with Install() as sayso, Install() as floor, omnigent.serving(sayso.folder / "omnigent") as peer:
        floor.env |= FLOOR
        floor.run("sayso", "migrate", "--run-syncdb")
        floor.run("sayso", "shell", "--command", KEYS)
        sayso.serve()
        floor.serve()
        keys = count()
        parties: dict[str, Callable[[], Step]] = {
            "plain": lambda: in_turn(
                sayso.session(), Agent.submit, ("lookup", "approved"), ("erase", "denied")
            ),
            "table": lambda: conversation(peer, "table", ("lookup", "ALLOW"), ("erase", "DENY")),
            "floor": lambda: in_turn(
                Agent(floor.urls[0], bearer(str(next(keys)))), Agent.submit, ("lookup", "stored")
            ),
            "when": lambda: in_turn(
                sayso.session(), Agent.submit, ("pay", "approved", 5), ("pay", "denied", 500)
            ),
            "cel": lambda: conversation(peer, "cel", ("pay", "ALLOW", 5), ("pay", "DENY", 500)),
        }
        ms = delays({name: new() for name, new in parties.items()}, round(20 * scale) or 1, 40)
        rates: dict[str, list[float]] = {name: [] for name in parties}
        for _ in range(round(5 * scale) or 1):
            for name, new in parties.items():
                rates[name].append(rate([new() for _ in range(CLIENTS)], 3))
    per_second = {name: median(each) for name, each in rates.items()}
    for title, ours, theirs, factor in (("Verdict", "plain", "table", 1.5), ("With CEL", "when", "cel", 2.5)):
        for what, figures, unit in (
            ("median delay", ms, "{:.2f} ms"),
            ("16 clients", per_second, "{:.0f}/s"),
        ):
            lead = {name: (figures[name] / figures[ours]) ** (1 if figures is ms else -1) for name in figures}
            yield Row(
                f"{title}, {what}",
                f"{unit.format(figures[ours])}: {lead[theirs]:.1f}x better than Omnigent's "
                f"{unit.format(figures[theirs])} (it stores no record)",
                f"{factor}x better",
                lead[theirs] >= factor,
            )
            if ours == "plain":
                result = f"{1 / lead['floor']:.2f}x the cost of the floor's {unit.format(figures['floor'])}"
                yield Row("", result, "within 1.5x", 1 / lead["floor"] <= 1.5)


def conversation(url: str, policy: str, *calls: tuple[object, ...]) -> Step:
    return in_turn(omnigent.Conversation(url, policy), omnigent.Conversation.evaluate, *calls)


def in_turn(client: Client, method: Callable[..., object], *calls: tuple[object, ...]) -> Step:
    steps = cycle([partial(method, client, *call) for call in calls])
    return lambda: next(steps)()
