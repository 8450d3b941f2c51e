import cProfile

import pytest

from actions.connectors.sql.statements import parse
from intents.engine.reasons import Denied

pytestmark = pytest.mark.any_stack

REFUSED = [
    ("", " -- nothing\n;", [], "empty"),
    ("", "SELECT 1; DELETE FROM orders", [], "more than one statement"),
    ("", "DROP TABLE orders", [], "starts with 'DROP'"),
    ("", "PRAGMA table_info(orders)", [], "_tables"),
    ("", "SHOW TABLES", [], "_tables"),
    ("", "EXPLAIN SELECT 1", [], "starts with 'EXPLAIN'"),
    ("", "SELECT * INTO copy FROM orders", [], "Leave out the INTO"),
    ("", "SELECT * FROM orders FOR UPDATE", [], "FOR UPDATE"),
    ("", "WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d", [], "cannot hold a change"),
    ("", "SELECT 'open", [], "Close each quote"),
    ("", "SELECT * FROM orders WHERE", [], "cannot be parsed"),
    ("", "```sql\nSELECT 1\n```", [], "code fence"),
    ("", "SELECT '\0'", [], "NUL"),
    ("", "SELECT tax(1)", [], "connection's `functions`"),
    ("", "SELECT $1, $2", [1], "there are 2 and 1"),
    ("", "SELECT ':a'", {"a": 1}, "outside quotes"),
    ("", f"SELECT '{'x' * 100_000}'", [], "100,000 characters"),
    ("", "SELECT 1" + ", 1" * 5000, [], "10,000 words"),
    ("", f"SELECT {'(' * 31}1{')' * 31}", [], "30 deep"),
    ("sqlite", "SELECT * FROM sqlite_master", [], "_tables"),
    ("sqlite", "SELECT now()", [], "does not exist in SQLite"),
    ("sqlite", "SELECT total::text FROM orders", [], "CAST"),
    ("sqlite", "SELECT load_extension('x')", [], "load_extension"),
    ("sqlite", "SELECT * FROM json_each(load_extension('x'))", [], "load_extension"),
    ("postgres", f"SELECT {'ARRAY[' * 9}{'1, ' * 100}1{']' * 9}", [], "simplify it"),
    ("postgres", "SELECT * FROM pg_stats", [], "statistics"),
    ("postgres", "SELECT * FROM information_schema.tables", [], "_tables"),
    ("postgres", "SELECT * FROM pg_sleep(1)", [], "pg_sleep"),
    ("postgres", "REPLACE INTO orders VALUES (1)", [], "starts with 'REPLACE'"),
]


@pytest.mark.parametrize(("only", "sql", "params", "advice"), REFUSED, ids=[each[3] for each in REFUSED])
def test_a_refusal_says_what_to_do(only, sql, params, advice):
    for dialect in [only] if only else ["sqlite", "postgres"]:
        with pytest.raises(Denied) as refusal:
            parse(sql, params, dialect, ())
        assert advice in refusal.value.reason.message


def test_a_function_that_the_connection_lists_may_be_called():
    assert parse("SELECT Tax(1), billing.vat(2)", [], "postgres", ("tax", "billing.vat")).verb == "read"
    assert parse('SELECT netPay(1), "netPay"(2)', [], "postgres", ("netPay",)).verb == "read"


@pytest.mark.parametrize(
    "statement",
    [
        lambda n: f"INSERT INTO t ({'a, ' * n}b) SELECT *{', 1' * n} FROM t",
        lambda n: f"WITH {', '.join(f'c{i} AS (SELECT * FROM t)' for i in range(n))} SELECT 1",
    ],
    ids=["columns", "parts"],
)
def test_the_work_of_parsing_grows_as_the_statement_does(statement):
    def calls(size):
        with cProfile.Profile() as profile:
            parse(statement(size), [], "sqlite", ())
        return sum(each.callcount for each in profile.getstats())

    parse(statement(1), [], "sqlite", ())  # loads the dialect
    assert calls(160) < 4.5 * calls(40)
