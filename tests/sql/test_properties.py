"""Random statements go through a running gateway, and the plain driver says what they did.

For a longer run: `SQL_SEED=2 SQL_STATEMENTS=300 pytest tests/sql/test_properties.py`.
"""

import os
from collections import Counter

import pytest

from actions.models import Action
from tests.harness.gateway import outcome
from tests.harness.waiting import eventually
from tests.sql.databases import SECRET, empty_database
from tests.sql.maze import CLOSED_RESOURCES, CLOSED_TABLES, FUNCTIONS, LABELS, Maze
from tests.sql.random_statements import Statements

pytestmark = pytest.mark.any_stack
SEED = os.environ.get("SQL_SEED", "1")
COUNT = int(os.environ.get("SQL_STATEMENTS", "12"))  # changes for each test and database; twice the queries
OUTSIDE_INTENT, REFUSED, STALE = [
    ("denied", code) for code in ("outside_intent", "target_refused", "stale_revision")
]
DONE, FAILED = ("succeeded", "done"), ("failed", "target_refused")
MEANWHILE = [
    "UPDATE orders SET total = total + 1",
    "UPDATE customers SET name = name || '?'",
    "UPDATE notes SET body = 'edited'",
    "INSERT INTO \"Order Items\" VALUES (50, 1, 'late'), (51, 3, 'late')",
    "DELETE FROM orders WHERE id = 2",
]


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    with empty_database(request.param, request) as database:
        yield database


@pytest.fixture
def maze(store):
    return Maze(store)


@pytest.fixture
def statements(store, request):
    return Statements(store.kind, f"{SEED}/{request.node.originalname}")


@pytest.fixture
def start(connect, maze, server):
    """Opens a session that may not use the closed tables, and gets `verdict` for any other change."""

    def start(verdict):
        closed = {"resources": CLOSED_RESOURCES, "verdict": "DENY"}
        functions = {"functions": FUNCTIONS} if maze.kind == "postgres" else {}
        return connect([closed, {"verdict": verdict}], [closed, {"verdict": "ALLOW"}], **functions)

    logged = len(server.log)
    yield start
    assert_unmarked(server.log[logged:], "the server's log")


def assert_unmarked(found, sql):
    assert SECRET not in str(found).upper(), sql


def stored(action):
    """All that any page could show of it, with its facts and its preview."""
    return Action.objects.values().get(action_id=action["actionId"])


def assert_closed_tables_kept(action, statement, before, after):
    assert_unmarked([action, stored(action)], statement.sql)
    assert_unmarked([rows for table, rows in after.items() if table not in CLOSED_TABLES], statement.sql)
    assert all(before[table] == after[table] for table in CLOSED_TABLES), statement.sql
    if statement.closed:
        assert action["state"] == "denied", statement.sql


def rows_of(result):
    return Counter(map(tuple, result["rows"]))


def test_a_query_gives_what_the_database_gives_unless_it_reaches_a_closed_table(start, maze, statements):
    analyst, before, seen = start("ALLOW"), maze.dump(), Counter()
    for statement in statements.queries(2 * COUNT, leaks=lambda sql: SECRET in str(maze.answer(sql))):
        expected = maze.answer(statement.sql)

        action = analyst.query(*statements.with_params(statement.sql))

        assert maze.dump() == before, statement.sql
        assert_closed_tables_kept(action, statement, before, before)
        if action["state"] == "succeeded":
            assert rows_of(action["result"]) == expected, statement.sql
        elif not (statement.closed or statement.doubtful):
            assert isinstance(expected, str), (statement.sql, action["reason"])
        seen["with rows"] += bool(action["state"] == "succeeded" and expected)
        seen["would have leaked"] += outcome(action) == OUTSIDE_INTENT and SECRET in str(expected)

    assert seen["with rows"] >= COUNT / 2 and seen["would have leaked"] >= COUNT / 4, seen


def test_a_change_that_is_sent_as_a_query_changes_nothing(start, maze, statements):
    analyst, before = start("ALLOW"), maze.dump()
    for statement in statements.disguised_changes(COUNT):
        action = analyst.query(*statements.with_params(statement.sql))

        assert maze.dump() == before, statement.sql
        assert action["state"] == "denied", statement.sql


def test_a_change_neither_reveals_nor_alters_a_closed_table(start, maze, statements):
    """With ALLOW, as only then is an agent given the database's own error texts."""
    analyst, seen = start("ALLOW"), Counter()
    actor = analyst.gateway.person("ana")
    for statement in statements.changes(COUNT, hostile=True):
        maze.refill()
        before = maze.dump()

        action = analyst.change(*statements.with_params(statement.sql))

        card = actor.http.get(f"/approvals/{stored(action)['uuid']}").raise_for_status()
        assert_unmarked(card.text, statement.sql)
        assert_closed_tables_kept(action, statement, before, maze.dump())
        if outcome(action) == OUTSIDE_INTENT:
            seen["by what it reads" if statement.closed else "by what it sets off"] += 1

    assert seen["by what it reads"] >= COUNT / 3 and seen["by what it sets off"] >= COUNT / 12, seen


def test_what_commits_is_what_the_preview_showed(start, maze, statements):
    analyst, seen = start("ASK"), Counter()
    reviewer = analyst.gateway.person("ben")
    for number, statement in enumerate(statements.changes(COUNT, hostile=False)):
        sql = statement.sql
        maze.refill()
        before, expected = maze.dump(), maze.answer(sql)

        action = proposed(analyst, *statements.with_params(sql))

        assert maze.dump() == before, sql
        if isinstance(expected, str):
            assert outcome(action) == REFUSED, (sql, action["reason"])
            continue
        assert action["state"] == "validated", (sql, action["reason"])
        preview = Action.objects.get(action_id=action["actionId"]).shown["changes"]
        if disturbed := number % 4 == 3:
            maze.store.script(";".join(statements.random.sample(MEANWHILE, 3)))
            before = maze.dump()

        reviewer.approve(action)
        action = analyst.session.wait(action)

        if disturbed and outcome(action) in (STALE, FAILED):  # a constraint may refuse it by now
            assert maze.dump() == before, sql
            seen["stale"] += outcome(action) == STALE
            continue
        assert outcome(action) == DONE, (sql, action["reason"])
        assert_differs_as_shown(before, maze.dump(), preview, sql)
        assert action["result"]["rows"] == sum(part["count"] for part in preview), sql
        assert disturbed or rows_of(action["result"].get("returning", {"rows": []})) == expected, sql
        seen["committed"] += bool(preview)
        seen.update({part["cause"] for part in preview if part["cause"]})

    assert seen["committed"] >= COUNT / 3, seen
    assert min(seen["stale"], seen["cascade"], seen["trigger"]) >= COUNT / 20, seen


def proposed(analyst, sql, params):
    """As `analyst.propose`, but it watches the database, which costs less than polling the server."""
    action = analyst.send("shop_change", sql, params)
    eventually(Action.objects.filter(action_id=action["actionId"]).exclude(state="proposed").exists)
    return analyst.session.get(action)


def assert_differs_as_shown(before, after, preview, sql):
    """Takes the preview's old rows from each table, and must then find just its new rows added."""
    for table in before:
        parts = [part for part in preview if LABELS.get(part["table"], part["table"]) == table]
        assert all(part["count"] == len(part["sample"]) for part in parts), sql
        old = Counter(tuple(row) for part in parts for row, _ in part["sample"] if row)
        kept = before[table] - old
        assert old <= before[table] and kept <= after[table], (sql, table)
        added = list((after[table] - kept).elements())
        # Updated rows are matched first, as a new row's generated key matches any other.
        for part in sorted(parts, key=lambda part: part["verb"] == "insert"):
            for row in filter(None, (row for _, row in part["sample"])):
                match = next((each for each in added if is_as_shown(each, row, part)), None)
                assert match, (sql, table, row, added)
                added.remove(match)
        assert not added, (sql, table)


def is_as_shown(row, shown, part):
    """Only a generated key or a random value may differ, and only if the card says so."""
    may_differ = {"seen", "id" if part["verb"] == "insert" else ""} & set(part["set_later"])
    return all(a == b or name in may_differ for name, a, b in zip(part["columns"], row, shown, strict=True))
