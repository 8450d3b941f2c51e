"""The rows that PostgreSQL gives and changes, through a role that is no superuser."""

import tracemalloc

import pytest

from actions.connectors.protocol import Succeeded
from intents.engine.reasons import Code
from tests.sql.databases import SECRET
from tests.sql.postgres.conftest import CONNECTOR, counts


def test_rows_are_paired_with_no_key_a_changed_key_and_an_upsert(shop):
    shop.script(
        "CREATE TABLE loose (a integer, b text); INSERT INTO loose VALUES (1, 'x'), (1, 'x'), (2, 'y')"
    )
    loose = shop.changes("UPDATE loose SET a = 3 - a")["loose", "update"]
    assert sorted(loose.sample) == [([1, "x"], [2, "x"]), ([1, "x"], [2, "x"]), ([2, "y"], [1, "y"])]
    rekeyed = shop.changes("UPDATE order_items SET id = 9 WHERE id = 1")["order_items", "update"]
    assert rekeyed.sample == [([1, 1, "pen"], [9, 1, "pen"])]
    upsert = (
        "INSERT INTO order_items VALUES (1, 1, 'a'), (7, 1, 'b') ON CONFLICT (id) DO UPDATE SET item = 'c'"
    )
    assert {verb: each.sample for (_, verb), each in shop.changes(upsert).items()} == {
        "insert": [(None, [7, 1, "b"])],
        "update": [([1, 1, "pen"], [1, 1, "c"])],
    }


def test_the_first_row_of_an_empty_table_is_counted(shop):
    shop.script("CREATE TABLE log (what text)")
    assert counts(shop.changes("INSERT INTO log VALUES ('x')")) == {("log", "insert"): (1, "")}


def test_rows_are_found_whatever_the_type_of_their_key_is(shop):
    shop.script("""
        CREATE EXTENSION ltree; CREATE TYPE pair AS (a integer, b text);
        CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN temper AS mood; CREATE DOMAIN code AS text;
    """)
    keys = {"ltree": "a.b", "integer[]": "{1,2}", "pair": "(1,a)", "mood": "calm", "temper": "calm"}
    for number, (kind, key) in enumerate((keys | {"code": "a\\b", "bytea": "\\x00"}).items()):
        shop.script(f"CREATE TABLE t{number} (k {kind} PRIMARY KEY); INSERT INTO t{number} VALUES ('{key}')")
        assert shop.changes(f"DELETE FROM t{number}")[f"t{number}", "delete"].sample == [([key], None)]


def test_a_plan_that_is_too_deep_for_this_python_is_refused(shop):
    found = shop.inspect("INSERT INTO orders (total) SELECT 1" + " EXCEPT SELECT 2" * 300)
    assert found.changes or "nested too deeply" in found.fault.message


def test_locks_second_changes_and_rolled_back_ones_are_not_changed_rows(shop):
    undone = "BEGIN DELETE FROM order_items; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END"
    again = "UPDATE orders SET seen = 'yes' WHERE id = NEW.id"
    shop.trigger("busy", "UPDATE OF total ON orders", f"PERFORM FROM customers FOR UPDATE; {undone}; {again}")
    with shop.admin.transaction():
        shop.rows("SELECT FROM orders FOR KEY SHARE")  # so each changed row's xmax is a multixact
        changes = shop.changes("UPDATE orders SET total = 0 WHERE id = 1")
    assert counts(changes) == {("orders", "update"): (1, "")}
    assert changes["orders", "update"].sample == [([1, 1, "old", 10, None], [1, 1, "old", 0, "yes"])]


def test_deferred_triggers_and_constraints_count_before_the_commit(shop):
    shop.script("""
        CREATE TABLE log (id integer UNIQUE DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO log VALUES (OLD.customer_id); RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER late AFTER DELETE ON orders INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION late();
    """)
    assert counts(shop.changes("DELETE FROM orders WHERE id = 1")) == {
        ("orders", "delete"): (1, ""),
        ("order_items", "delete"): (2, "cascade"),
        ("log", "insert"): (1, "trigger"),
    }
    assert 'unique violation of "log_id_key"' in shop.inspect("DELETE FROM orders").fault.message


def test_a_fault_names_the_constraint_and_only_its_detail_holds_values(shop):
    taken = shop.inspect("UPDATE customers SET email = (SELECT max(email) FROM customers)")
    assert taken.fault.message == 'PostgreSQL refused it: unique violation of "customers_email_key".'
    assert "ines@example.com" in taken.detail
    assert "old" not in shop.inspect("UPDATE orders SET total = status::int").fault.message
    assert 'column "nope" does not exist' in shop.inspect("SELECT nope FROM orders").fault.message
    assert 'type integer: "ten"' in shop.inspect("UPDATE orders SET total = 'ten'").fault.message
    shop.trigger(
        "tell", "DELETE ON orders", "RAISE check_violation USING CONSTRAINT = (SELECT pay FROM salaries)"
    )
    told = shop.inspect("DELETE FROM orders")
    assert SECRET not in told.fault.message
    assert "shop/public/salaries/read" in told.resources


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("REVOKE ALL ON order_items FROM agent", '"order_items", which the role may not SELECT'),
        ("ALTER TABLE order_items ENABLE ROW LEVEL SECURITY", "Row security"),
        (
            """CREATE TABLE log (); CREATE FUNCTION wipe() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql
            AS 'BEGIN TRUNCATE log; RETURN NULL; END';
            CREATE TRIGGER wipe AFTER DELETE ON orders EXECUTE FUNCTION wipe()""",
            "empties or alters",
        ),
        (
            """CREATE EXTENSION postgres_fdw; CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
            CREATE FOREIGN TABLE far (id integer) SERVER far;
            CREATE RULE far AS ON DELETE TO orders DO ALSO INSERT INTO far VALUES (1)""",
            "foreign table",
        ),
    ],
)
def test_a_change_whose_rows_cannot_be_shown_is_refused(shop, setup, cause):
    shop.script(setup)
    assert cause in shop.inspect("DELETE FROM orders").fault.message


def test_what_a_trigger_adds_to_a_table_that_the_role_cannot_read_is_counted(shop):
    shop.script("CREATE TABLE log (what text); REVOKE SELECT ON log FROM agent")
    shop.trigger("logged", "UPDATE ON orders", "INSERT INTO log VALUES ('x')")
    logged = shop.changes("UPDATE orders SET total = 0")["log", "insert"]
    assert (logged.count, list(logged.sample)) == (3, [])
    assert shop.run("UPDATE orders SET total = 0").result["rows"] == 6


def test_a_change_is_stale_if_a_cascaded_row_or_the_end_of_a_long_value_differs(shop):
    shop.script("UPDATE order_items SET item = repeat('x', 9000) WHERE id = 1")
    job = shop.approved("DELETE FROM orders WHERE id = 1")
    shop.script("UPDATE order_items SET item = repeat('x', 8999) || 'y' WHERE id = 1")
    assert CONNECTOR.run(job).reason.code == Code.STALE_REVISION
    shop.script("UPDATE order_items SET item = repeat('x', 9000) WHERE id = 1")
    assert isinstance(CONNECTOR.run(job), Succeeded)


def test_a_few_rows_of_a_large_table_are_found_without_reading_it(shop):
    shop.script("""
        CREATE TABLE big (id integer PRIMARY KEY, n integer); CREATE TABLE log (id integer);
        INSERT INTO big SELECT generate_series(1, 20000); INSERT INTO log SELECT id FROM big;
        ANALYZE big, log;
    """)
    shop.trigger("logged", "UPDATE ON big", "INSERT INTO log VALUES (NEW.id)")
    scans = "SELECT sum(seq_scan) FROM pg_stat_user_tables WHERE relname IN ('big', 'log')"
    shop.rows("SELECT pg_stat_force_next_flush()")
    before = shop.rows(scans)
    changes = shop.changes("UPDATE big AS b SET n = o.total FROM orders o WHERE b.id = o.id AND b.id < 3")
    assert counts(changes) == {("big", "update"): (2, ""), ("log", "insert"): (2, "trigger")}
    assert shop.run("DELETE FROM big WHERE id = 5 RETURNING n").result["returning"]["rows"] == [[None]]
    shop.wait_until_alone()
    assert shop.rows(scans) == before


def test_a_large_change_scans_its_table_once_and_not_for_each_batch_of_rows(shop):
    shop.script("CREATE TABLE big AS SELECT generate_series(1, 5000) AS n; ANALYZE big")
    scans = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'big'"
    assert shop.changes("UPDATE big SET n = 0")["big", "update"].count == 5000
    shop.wait_until_alone()
    assert shop.rows(scans) == [(2,)]  # the statement's own, and Sayso's


def test_values_are_exact_whatever_the_roles_settings_are(shop):
    settings = "DateStyle = German", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -3", "search_path = ''"
    for setting in (*settings, "standard_conforming_strings = off", "bytea_output = escape"):
        shop.script(f"ALTER DATABASE {shop.admin.info.dbname} SET {setting}")
    try:
        found = shop.run(
            r"""SELECT 1.10, 'infinity'::date, '2020-01-02 03:04:05.000006+01'::timestamptz, '\x00ff'::bytea,
                '1 mon'::interval, 0.1::float8 + 0.2, '\', '{"a": 1.10}'::jsonb, ARRAY[1.10], $1 * $1, $2,
                $3::jsonb ->> 'a' FROM orders WHERE id = 1 -- the end""",
            *(300, 0.1, {"a": "é"}),
        )
    finally:
        shop.script(f"ALTER DATABASE {shop.admin.info.dbname} RESET ALL")
    times = ["infinity", "2020-01-02 02:04:05.000006+00", r"\x00ff", "1 mon"]
    others = [0.1 + 0.2, "\\", '{"a": 1.10}', ["1.10"], 90000, "0.1", "é"]
    assert found.result["rows"] == [["1.10", *times, *others]]


def test_endless_rows_and_huge_values_stay_in_the_database(shop):
    endless = shop.run("SELECT generate_series(1, 10000000000)")
    assert (len(endless.result["rows"]), endless.result["truncated"]) == (1000, True)
    shop.script("UPDATE orders SET seen = repeat('x', 17000000) WHERE id = 1")
    tracemalloc.start()
    try:
        assert "too long" in shop.run("SELECT seen FROM orders WHERE id = 1").reason.message
        assert shop.changes("DELETE FROM orders WHERE id = 1")["orders", "delete"].count == 1
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_an_ordinary_schema_just_works_and_its_generated_values_are_not_stale(shop):
    shop.script("""
        CREATE EXTENSION citext; CREATE EXTENSION "uuid-ossp"; CREATE EXTENSION pg_trgm;
        CREATE SCHEMA "Sales";
        CREATE TYPE "Sales".mood AS ENUM ('calm', 'cross');
        CREATE DOMAIN email AS citext CHECK (VALUE ~ '@');
        CREATE TABLE "Sales"."Lead" (
            "Id" uuid PRIMARY KEY DEFAULT gen_random_uuid(), other uuid DEFAULT uuid_generate_v4(),
            number bigint GENERATED ALWAYS AS IDENTITY, email email UNIQUE, mood "Sales".mood DEFAULT 'calm',
            tags text[], extra jsonb, raw json, price numeric(9, 2), place point, gone int,
            doubled numeric GENERATED ALWAYS AS (price * 2) STORED, "updatedAt" timestamptz DEFAULT now(),
            customer_id integer REFERENCES customers ON DELETE SET NULL
        );
        ALTER TABLE "Sales"."Lead" DROP gone; CREATE INDEX ON "Sales"."Lead" USING gin (extra);
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW."updatedAt" = clock_timestamp(); RETURN NEW;
        END $$;
        CREATE TRIGGER touch BEFORE UPDATE ON "Sales"."Lead" FOR EACH ROW EXECUTE FUNCTION touch();
        INSERT INTO customers (name) VALUES ('Yuki');
    """)
    lead = '"Sales"."Lead"'
    insert = f"INSERT INTO {lead} (email, tags, extra, price, customer_id) VALUES ($1, $2, $3, $4, 3)"
    for sql, params, rows in (
        (insert, ("Ines@Example.com", ["a", 'b "c"'], {"k": [1]}, 1.1), 1),
        (f"""UPDATE {lead} SET mood = $1, extra = extra || '{{"m": 2}}' WHERE extra ? 'k'""", ("cross",), 1),
        (
            f"UPDATE {lead} l SET other = gen_random_uuid(), raw = $1 WHERE l.email = 'ines@example.com'",
            ([1],),
            1,
        ),
        (f"UPDATE {lead} SET tags = tags || 'd'::text WHERE number = ANY($1)", ([*range(9)],), 1),
        ("DELETE FROM customers WHERE id = 3", (), 2),
    ):
        assert shop.run(sql, *params).result["rows"] == rows, sql
    found = shop.run(f"SELECT email, mood, tags, extra, raw, doubled FROM {lead} WHERE email LIKE 'INES%'")
    assert found.result["rows"] == [
        ["Ines@Example.com", "cross", ["a", 'b "c"', "d"], '{"k": [1], "m": 2}', "[1]", "2.20"]
    ]
    assert shop.touched(f"SELECT * FROM {lead}") == {"Sales/Lead/read"}


def test_a_view_with_a_trigger_and_a_table_with_row_security_show_their_rows(shop):
    shop.script("""
        CREATE VIEW named AS SELECT orders.id, name FROM orders JOIN customers c ON c.id = customer_id;
        CREATE FUNCTION instead() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE orders SET seen = NEW.name WHERE id = OLD.id; RETURN NEW;
        END $$;
        CREATE TRIGGER instead INSTEAD OF UPDATE ON named FOR EACH ROW EXECUTE FUNCTION instead();
        ALTER TABLE order_items ENABLE ROW LEVEL SECURITY;
        CREATE FUNCTION first_order() RETURNS integer LANGUAGE sql AS 'SELECT min(id) FROM orders';
        CREATE POLICY mine ON order_items USING (order_id = first_order());
    """)
    assert shop.changes("UPDATE named SET name = 'x' WHERE id = 3")["orders", "update"].sample == [
        ([3, 2, "open", 30, None], [3, 2, "open", 30, "x"])
    ]
    assert counts(shop.changes("DELETE FROM order_items")) == {("order_items", "delete"): (2, "")}


def test_memory_does_not_grow_with_the_rows_that_change(shop):
    shop.script("INSERT INTO orders (total) SELECT generate_series(1, 8000)")
    shop.changes("UPDATE orders SET seen = 'x' WHERE id = 1")  # loads the modules
    peaks = []
    for last in (2000, 8000):
        tracemalloc.start()
        try:
            assert (
                shop.changes(f"UPDATE orders SET seen = 'x' WHERE id <= {last}")["orders", "update"].count
                == last
            )
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_star_may_leave_the_last_columns_to_their_defaults(shop):
    shop.script("CREATE TABLE archive (id serial, total integer DEFAULT 0, at timestamptz DEFAULT now())")
    sql = "INSERT INTO archive SELECT * FROM open_orders"

    assert shop.changes(sql)["archive", "insert"].set_later == ["at"]
    assert isinstance(shop.run(sql), Succeeded)
