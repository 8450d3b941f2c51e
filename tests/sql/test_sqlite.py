import json
from pathlib import Path

import pytest
from django.conf import settings
from django.core.exceptions import ValidationError

from actions.connectors.sql.connector import SqlConnector
from intents.engine.definitions import ConnectionDefinition
from tests.harness.gateway import outcome
from tests.sql.databases import SECRET, only_on
from tests.sql.test_changes import counts, shown

pytestmark = pytest.mark.any_stack
on_sqlite = only_on("sqlite")


def touched(action):
    return sorted(each.removeprefix("shop/main/") for each in action["resources"])


@on_sqlite
def test_rows_with_no_rowid_are_followed_in_wal_mode_beside_a_reader(connect, store):
    store.script("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE prices (a text, b integer, net, gross AS (net * 2), PRIMARY KEY (a, b)) WITHOUT ROWID;
        INSERT INTO prices VALUES ('x', 1, 5), ('x', 2, 6);
        BEGIN; SELECT * FROM prices
    """)
    analyst = connect("ASK")

    action = analyst.propose("UPDATE prices SET b = 3, net = 7 WHERE b = 1")

    assert shown(action)[0]["sample"] == [[["x", 1, 5, 10], ["x", 3, 7, 14]]]
    assert analyst.approved(action)["result"]["rows"] == 1


@on_sqlite
def test_a_row_that_moves_and_is_changed_again_counts_once(analyst, store):
    store.script("""
        CREATE TABLE tree (id integer PRIMARY KEY, parent REFERENCES tree ON UPDATE CASCADE);
        CREATE TABLE tags (name text COLLATE NOCASE PRIMARY KEY, edits) WITHOUT ROWID;
        INSERT INTO tree VALUES (1, 1), (2, 1); INSERT INTO tags VALUES ('a', 0)
    """)
    store.trigger("edited", "UPDATE OF name ON tags", "UPDATE tags SET edits = edits + 1")
    for sql, rows in {
        "UPDATE tree SET id = id + 10": [[[1, 1], [11, 11]], [[2, 1], [12, 11]]],
        "UPDATE tags SET name = 'A'": [[["a", 0], ["A", 1]]],
    }.items():
        assert sorted(shown(analyst.change(sql))[0]["sample"]) == rows, sql


@on_sqlite
def test_a_cascade_that_comes_back_to_a_row_hides_nothing_of_its_change(analyst, store):
    store.script("""
        CREATE TABLE people (login text PRIMARY KEY, boss REFERENCES people ON UPDATE CASCADE, role);
        INSERT INTO people VALUES ('ana', 'ana', 'user'), ('ben', NULL, 'user')
    """)
    store.trigger("refill", "DELETE ON order_items", "INSERT INTO orders (status) VALUES ('refill')")
    for sql, rows in {
        "UPDATE people SET login = 'anna', role = 'admin' WHERE login = 'ana'": [
            [["ana", "ana", "user"], ["anna", "anna", "admin"]]
        ],
        "UPDATE OR IGNORE people SET login = 'ben'": [[["ben", None, "user"], ["ben", None, "user"]]],
        # The new order gets the key of the deleted one.
        "DELETE FROM orders WHERE id = 3": [
            [[3, 2, "open", 30, None], None],
            [[4, 3, "cap"], None],
            [None, [3, None, "refill", None, None]],
        ],
    }.items():
        assert [row for part in shown(analyst.change(sql)) for row in part["sample"]] == rows, sql


@on_sqlite
@pytest.mark.parametrize(
    "body", ["UPDATE boxes SET id = old.box WHERE id = 5", "DELETE FROM boxes WHERE id = 2"]
)
def test_a_trigger_that_takes_a_moving_rows_place_is_refused(analyst, store, body):
    store.script("""
        CREATE TABLE boxes (id integer PRIMARY KEY);
        CREATE TABLE things (box REFERENCES boxes ON UPDATE CASCADE ON DELETE CASCADE);
        INSERT INTO boxes VALUES (1), (5); INSERT INTO things VALUES (1)
    """)
    store.trigger("shuffle", "UPDATE ON things", body)

    action = analyst.change("UPDATE boxes SET id = 2 WHERE id = 1")

    assert "while their keys change" in action["reason"]["message"]
    assert store.rows("SELECT id FROM boxes") == [(1,), (5,)]


@on_sqlite
def test_a_change_of_a_view_with_no_trigger_is_refused_with_a_returning_too(analyst):
    for sql in ("INSERT INTO open_orders VALUES (9, 9)", "UPDATE open_orders SET total = 9"):
        for ending in ("", " RETURNING id"):
            assert outcome(analyst.change(sql + ending)) == ("denied", "target_refused"), sql + ending


@on_sqlite
def test_a_strict_table_names_the_column_whose_type_is_wrong(connect, store):
    store.script("CREATE TABLE stock (have integer) STRICT")

    action = connect("ASK").propose("INSERT INTO stock VALUES ('many')")

    assert "INTEGER column stock.have" in action["reason"]["message"]


@on_sqlite
def test_a_view_with_a_trigger_is_changed_as_its_table(analyst, store):
    store.script("""
        CREATE TRIGGER reprice INSTEAD OF UPDATE ON open_orders
        BEGIN UPDATE orders SET total = new.total WHERE id = old.id; END
    """)

    action = analyst.change("UPDATE open_orders SET total = 31")

    assert action["result"]["tables"] == {"orders": counts(updated=1)}
    assert touched(action) == ["open_orders/read", "open_orders/update", "orders/read", "orders/update"]
    tables = analyst.session.run("shop_tables", {})["result"]["tables"]
    assert [each["verbs"] for each in tables if each["kind"] == "view"] == [["read", "update"]]


@on_sqlite
def test_what_a_replace_deletes_is_judged_and_shown(analyst, store):
    store.script("""
        CREATE TABLE log (what); CREATE TABLE tags (name UNIQUE ON CONFLICT REPLACE, n);
        CREATE TABLE latest (one PRIMARY KEY, item); INSERT INTO latest VALUES (1, 'cap');
        INSERT INTO tags VALUES ('a', 1)
    """)
    store.trigger("logged", "INSERT ON orders", "INSERT INTO log VALUES (new.id)")
    store.trigger("noted", "INSERT ON order_items", "REPLACE INTO latest VALUES (1, new.item)")
    replaced = counts(inserted=1, deleted=1)
    for sql, tables in {
        "INSERT OR REPLACE INTO orders (id) VALUES (1)": {
            "orders": replaced,
            "order_items": counts(deleted=2),
            "log": counts(inserted=1),
        },
        "INSERT INTO tags VALUES ('a', 2)": {"tags": replaced},
        "INSERT INTO order_items (item) VALUES ('x')": {
            "order_items": counts(inserted=1),
            "latest": replaced,
        },
    }.items():
        action = analyst.change(sql)

        assert action["result"]["tables"] == tables, sql
        assert {f"{name}/delete" for name in tables if tables[name]["deleted"]} <= set(touched(action))


@on_sqlite
def test_a_replace_is_refused_where_watching_it_would_fire_other_triggers(analyst, store):
    store.trigger("gone", "DELETE ON customers", "DELETE FROM order_items")
    store.trigger("again", "UPDATE ON orders", "UPDATE orders SET seen = 'x'")
    for sql in ("REPLACE INTO customers VALUES (1, 'A', NULL)", "UPDATE OR REPLACE orders SET total = 1"):
        assert "ON CONFLICT" in analyst.change(sql)["reason"]["message"]


@on_sqlite
def test_full_text_is_searched_and_kept_up_by_triggers(analyst, store):
    store.script("""
        CREATE VIRTUAL TABLE search USING fts5(item, content='order_items', content_rowid='id');
        INSERT INTO search (search) VALUES ('rebuild');
        CREATE VIRTUAL TABLE notes USING fts4(body); INSERT INTO notes VALUES ('call Omar')
    """)
    store.trigger(
        "indexed", "INSERT ON order_items", "INSERT INTO search (rowid, item) VALUES (new.id, new.item)"
    )

    change = analyst.change("INSERT INTO order_items (item) VALUES ('red pen')")
    query = analyst.query("SELECT highlight(search, 0, '[', ']') FROM search('pen') ORDER BY bm25(search)")

    assert (change["result"]["rows"], "search/insert" in touched(change)) == (1, True)
    assert query["result"]["rows"] == [["[pen]"], ["red [pen]"]]
    assert touched(query) == ["order_items/read", "search/read"]
    assert analyst.rows("SELECT snippet(notes) FROM notes WHERE body MATCH 'omar'") == [["call <b>Omar</b>"]]
    assert "only triggers" in analyst.change("DELETE FROM notes")["reason"]["message"]


@on_sqlite
def test_no_virtual_table_gives_a_closed_table_away(analyst, store):
    store.script("""
        CREATE VIRTUAL TABLE pay USING fts5(name, /* content='orders' */ CONTENT = "Salaries");
        CREATE VIRTUAL TABLE by_view USING fts5(name, content=staff);
        CREATE VIRTUAL TABLE words USING fts5vocab(pay, row);
        CREATE VIEW joined AS SELECT id FROM customers JOIN pay USING (name);
        INSERT INTO pay (pay) VALUES ('rebuild')
    """)
    for source, code in {
        "pay": "outside_intent",
        "joined": "outside_intent",
        "by_view": "target_refused",
        "words": "target_refused",
        "pay_data": "target_refused",
        "pragma_table_info('salaries')": "invalid_arguments",
        "(SELECT id FROM customers JOIN dbstat USING (name))": "target_refused",
    }.items():
        action = analyst.query(f"SELECT * FROM {source}")

        assert outcome(action) == ("denied", code), source
        assert SECRET.lower() not in json.dumps(action).lower()


@on_sqlite
def test_a_commit_that_a_reader_blocks_has_certainly_failed(connect, store):
    store.script("BEGIN; SELECT * FROM orders")

    action = connect(timeout=2).change("UPDATE orders SET total = 1")

    store.admin.execute("ROLLBACK")
    assert (action["state"], "locked" in action["reason"]["message"]) == ("failed", True)
    assert store.rows("SELECT sum(total) FROM orders") == [(60,)]


@on_sqlite
def test_a_huge_value_and_too_much_memory_are_refused(analyst):
    large = ", ".join(f"zeroblob(15000000) || {number}" for number in range(20))

    assert "256 MiB" in analyst.query(f"SELECT length(max({large}))")["reason"]["message"]
    assert "16 MiB" in analyst.query("SELECT zeroblob(20000000)")["reason"]["message"]


@on_sqlite
def test_a_missing_file_is_reported_and_not_created(connect, store):
    file = store.file.with_name("typo.db")

    action = connect(url=f"sqlite:///{file}").change("DELETE FROM orders")

    assert "missing" in action["reason"]["message"]
    assert (health(file).level, health(store.file).level, file.exists()) == ("FAIL", "ok", False)


def health(file):
    return SqlConnector().health(ConnectionDefinition(name="shop", type="sql", url=f"sqlite:///{file}"))


def test_doctor_knows_a_file_that_is_no_database():
    assert "not a database" in health(Path(__file__)).text


def test_saysos_own_database_is_refused_under_any_name(tmp_path):
    link = tmp_path / "shop.db"
    link.symlink_to(settings.DATA_DIR / "sayso.sqlite3")

    with pytest.raises(ValidationError, match="Sayso's own database"):
        SqlConnector().clean_connection(ConnectionDefinition(type="sql", url=f"sqlite:///{link}"))
    assert "Sayso's own database" in health(link).text
