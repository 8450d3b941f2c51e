"""What the connector sql costs, in one Sayso process on SQLite, with the target on PostgreSQL and on SQLite.

A query for one row by its key takes turns with the same query on an open connection of the driver. Then an
allowed UPDATE changes every row of a smaller and of a larger table, three times each. Its time runs from
submission to result, and so has the preview and the run. Memory is the peak of Sayso and its child processes.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any
from uuid import uuid4

import psycopg

from tests.harness import services

from .install import Agent, Install
from .table import Row
from .wire import delays, expect

CONFIG = """
connections: [{name: data, type: sql, timeout: 4m, %s}]
permissions: [{name: data, group: staff, operations: [data_query, data_change], resources: ["data/**"]}]
policies:
  - name: analysis
    type: intent
    verdicts:
      data_query: ALLOW
      data_change: [{when: facts.preview.rows > 0, verdict: ALLOW}]
      data_tables: DENY
agents: [{name: analyst, intent: analysis}]
"""
TABLE = "CREATE TABLE {} (id integer PRIMARY KEY, customer text, status text, total integer, note text)"
FILL = """
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {1})
INSERT INTO {0} SELECT n, 'customer ' || n, 'open', 0, 'Leave the parcel with a neighbour.' FROM numbers
"""
QUERY = "SELECT customer, status FROM smaller WHERE id = 7"
REPEATS = 3

Driver = sqlite3.Connection | psycopg.Connection[Any]


def measure(scale: float) -> Iterator[Row]:
    with Install() as sayso:
        server = sayso.enter_context(closing(services.Postgres())).start()
        driver: Driver = sayso.enter_context(psycopg.connect(server.url, autocommit=True))
        driver.execute("CREATE ROLE agent LOGIN PASSWORD 'benchmark-4711'")
        driver.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT, UPDATE ON TABLES TO agent")
        sayso.env["SAYSO_CREDENTIAL_DATA"] = "benchmark-4711"
        keys = (
            f"url: 'postgresql://agent@127.0.0.1:{server.port}/postgres', credential: SAYSO_CREDENTIAL_DATA"
        )
        yield from measure_on("PostgreSQL", sayso, keys, driver, scale)
    with Install() as sayso:
        file = sayso.folder / "data.db"
        driver = sayso.enter_context(closing(sqlite3.connect(file, isolation_level=None)))
        yield from measure_on("SQLite", sayso, f"url: 'sqlite:///{file}'", driver, scale)


def measure_on(product: str, sayso: Install, keys: str, driver: Driver, scale: float) -> Iterator[Row]:
    smaller = max(round(10_000 * scale), 10)
    sizes = {"smaller": smaller, "larger": 10 * smaller}
    for table, size in sizes.items():
        driver.execute(TABLE.format(table))
        driver.execute(FILL.format(table, size))
    (file := sayso.folder / "data.yaml").write_text(CONFIG % keys)
    sayso.run("sayso", "apply", str(file))
    agent = sayso.serve().session(token=sayso.run("sayso", "token", "analyst", "--actor", "ana"))

    steps = {
        "direct": lambda: expect(driver.execute(QUERY).fetchall(), [("customer 7", "open")]),
        "sayso": lambda: expect(run(agent, "data_query", QUERY)["rows"], [["customer 7", "open"]]),
    }
    ms = delays(steps, round(10 * scale) or 1, 10)
    yield Row(
        f"A small query on {product}", f"adds {ms['sayso'] - ms['direct']:.0f} ms to {ms['direct']:.2f} ms"
    )

    seconds, megabytes = [], []
    for table, size in sizes.items():
        update = f"UPDATE {table} SET total = total + 1"  # noqa: S608
        through_sayso, direct = [], []
        for _ in range(REPEATS):
            began = time.perf_counter()
            expect(run(agent, "data_change", update)["rows"], size)
            between = time.perf_counter()
            driver.execute(update)
            through_sayso.append(between - began)
            direct.append(time.perf_counter() - between)
        totals = driver.execute(f"SELECT DISTINCT total FROM {table}").fetchall()  # noqa: S608
        expect(totals, [(2 * REPEATS,)])
        seconds.append(median(through_sayso))
        megabytes.append(peak_megabytes(sayso.webs[0].process.pid))
        result = f"{seconds[-1]:.2f} s and {megabytes[-1]:.0f} MB. The driver takes {median(direct):.2f} s"
        yield Row(f"Changing {size:,} rows on {product}", result)
    slower, larger = seconds[1] / seconds[0], megabytes[1] / megabytes[0]
    result = f"{slower:.1f} times the time, {larger:.2f} times the memory"
    yield Row(
        f"Ten times the rows on {product}", result, "at most 12 and 1.1", slower <= 12 and larger <= 1.1
    )


def run(agent: Agent, operation: str, sql: str) -> Any:
    envelope = {"actionId": uuid4().hex, "operation": operation, "arguments": {"sql": sql}}
    agent.wait_for(agent.call("/api/v1/actions", envelope, 201))
    action = agent.receive()
    expect((action["state"], action["reason"]), ("succeeded", action["reason"]))
    return action["result"]


def peak_megabytes(pid: int) -> float:
    """With its children, in which SQLite's statements run."""
    process = Path(f"/proc/{pid}")
    children = [int(each) for file in process.glob("task/*/children") for each in file.read_text().split()]
    own = sum(map(int, re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())))
    return own / 1000 + sum(map(peak_megabytes, children))
