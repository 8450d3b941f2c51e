"""Draft: `sayso draft` in a terminal, on 10,000 and on 100,000 observed calls.

One real session is copied many times. Then every call gets values of its own, a quarter get a new argument,
and a quarter a new tool's name, so that a summary with no bound would grow.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing

from .history import growth
from .install import Install
from .table import Row

VARY = """
UPDATE actions_action
SET envelope_text = json_set(envelope_text, '$.arguments.payee', 'p' || id, '$.arguments.amount', id);
UPDATE actions_action SET envelope_text = json_set(envelope_text, '$.arguments.key' || id, json_array(id))
WHERE operation = 'send';
UPDATE actions_action SET operation = operation || id WHERE operation = 'made_up';
"""


def measure(scale: float) -> Iterator[Row]:
    sizes = round(10_000 * scale), round(100_000 * scale)
    with ExitStack() as stack:
        installs = {size: observed(stack.enter_context(Install()), size) for size in sizes}
        yield growth("Draft", installs, ["draft", "clerk"], "Drafted from {:,} calls")


def observed(sayso: Install, total: int) -> Install:
    (file := sayso.folder / "observe.yaml").write_text("agents: [{name: clerk, mode: observe}]")
    sayso.run("sayso", "apply", str(file))
    agent = sayso.serve().session()
    for operation in ("lookup", "search", "send", "made_up") * 5:
        agent.submit(operation, "approved")
    agent.connection.request("DELETE", "/api/v1/session", headers=agent.headers)
    agent.receive()
    sayso.webs[0].stop()
    sayso.run("benchmarks.speed.fill", str(total))
    with closing(sqlite3.connect(next(sayso.folder.glob("*.sqlite3")))) as database:
        database.executescript(VARY)
    return sayso
