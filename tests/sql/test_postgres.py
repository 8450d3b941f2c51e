"""What PostgreSQL says that a statement touches and changes, through a role that is no superuser."""

import tracemalloc

import pytest

from actions.connectors.protocol import Succeeded
from actions.connectors.sql.postgres_functions import HARMLESS
from intents.engine.reasons import Code
from tests.sql.databases import SECRET
from tests.sql.postgres_server import postgres_database
from tests.sql.postgres_shop import CONNECTOR, Shop

PAY = "CREATE FUNCTION {} RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT pay FROM salaries); END $$"
EVENTS = """
CREATE TABLE events (id integer, year integer, note text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE events_old PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_new (note text, year integer NOT NULL, id integer NOT NULL);
ALTER TABLE events ATTACH PARTITION events_new FOR VALUES IN (2);
INSERT INTO events VALUES (1, 1, 'a'), (2, 2, 'b');
"""


@pytest.fixture
def shop(postgres):
    with postgres_database(postgres) as database:
        yield Shop(database)


def counts(changes):
    return {key: (each.count, each.cause) for key, each in changes.items()}


def test_each_table_gets_the_verbs_of_what_happens_to_it(shop):
    shop.script("CREATE TABLE log (what text); INSERT INTO orders (status) VALUES ('empty')")
    shop.trigger("logged", "UPDATE ON customers", "INSERT INTO log VALUES (NEW.name)")
    for sql, expected in {
        "SELECT * FROM open_orders": "open_orders/read orders/read",
        "INSERT INTO log VALUES ('x')": "log/insert",
        "INSERT INTO customers (name) VALUES ('x')": "customers/insert",
        "INSERT INTO order_items (order_id) VALUES (1)": "order_items/insert orders/read",
        "UPDATE orders SET total = 1 WHERE id = 1": "orders/update orders/read",
        "UPDATE orders SET total = 1 WHERE false": "orders/update orders/read",
        "UPDATE open_orders SET total = 1": "open_orders/update open_orders/read orders/update orders/read",
        "UPDATE customers SET name = 'x'": "customers/update customers/read log/insert",
        "DELETE FROM orders WHERE id = 1": "orders/delete orders/read order_items/delete order_items/read",
        "DELETE FROM orders WHERE status = 'empty'": "orders/delete orders/read order_items/read",
    }.items():
        assert shop.touched(sql) == set(expected.split()), sql


def test_a_closed_table_is_found_under_every_other_name(shop):
    shop.script(f"""
        CREATE MATERIALIZED VIEW copied AS SELECT * FROM staff;
        CREATE VIEW over_copy AS SELECT * FROM copied;
        CREATE TABLE bonuses () INHERITS (salaries);
        CREATE TABLE people (name text); ALTER TABLE salaries INHERIT people;
        CREATE TABLE guarded (name text); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE POLICY paid ON guarded USING (name IN (SELECT name FROM salaries));
        CREATE RULE also AS ON INSERT TO customers DO ALSO DELETE FROM salaries;
        {PAY.format("pay()")}; CREATE VIEW through_function AS SELECT pay();
        CREATE FUNCTION quietly() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
            RAISE '%', (SELECT pay FROM salaries); EXCEPTION WHEN OTHERS THEN RETURN SQLERRM;
        END $$;
    """)
    shop.functions = ("pay", "quietly")
    tables = ("staff", "copied", "over_copy", "bonuses", "people", "guarded", "through_function")
    for sql in (*(f"SELECT * FROM {each}" for each in tables), "SELECT quietly()", "SELECT pay()::int"):
        assert "salaries/read" in shop.touched(sql), sql
        assert SECRET not in repr(shop.inspect(sql))
    assert "salaries/delete" in shop.touched("INSERT INTO customers (name) VALUES ('x')")


def test_a_statement_that_reaches_a_closed_table_is_not_run(shop):
    found = shop.inspect("INSERT INTO customers (name) SELECT pay::int FROM staff")
    assert (found.fault, found.changes) == (None, None)
    assert "shop/public/salaries/read" in found.resources
    assert shop.rows("SELECT last_value FROM customers_id_seq") == [(2,)]


def test_a_query_gives_nothing_once_a_function_reads_more_than_was_judged(shop):
    shop.script("CREATE FUNCTION pay() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN '1'; END $$")
    shop.functions = ("pay",)
    jobs = [shop.approved(sql) for sql in ("SELECT pay()", "SELECT pay()::int")]
    shop.script("DROP FUNCTION pay; " + PAY.format("pay()"))
    for outcome in map(CONNECTOR.run, jobs):
        assert outcome.reason.code == Code.STALE_REVISION
        assert SECRET not in repr(outcome)


def test_an_error_in_a_function_that_no_word_of_the_statement_names_is_judged(shop):
    shop.script("""
        CREATE FUNCTION known(text) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            RAISE insufficient_privilege USING MESSAGE = (SELECT pay FROM salaries);
        END $$;
        CREATE DOMAIN employee AS text CHECK (known(VALUE)); CREATE TABLE badges (who employee);
    """)
    in_run = CONNECTOR.run(shop.approved("SELECT ('(' || name || ')')::badges FROM customers"))
    assert in_run.reason.code == Code.STALE_REVISION
    in_parser = shop.inspect("SELECT '(a)'::badges")
    assert "shop/public/salaries/read" in in_parser.resources
    assert SECRET not in in_parser.fault.message


def test_a_partition_is_judged_with_its_table_and_shown_as_it(shop):
    shop.script(EVENTS)
    assert shop.touched("SELECT * FROM events_old") == {"events_old/read", "events/read"}
    assert shop.touched("SELECT * FROM events") == {"events/read", "events_old/read", "events_new/read"}
    assert {"events/insert", "events_new/insert"} <= shop.touched("INSERT INTO events VALUES (3, 2)")
    (change,) = shop.changes("UPDATE events SET note = 'z'").values()
    assert (change.table, change.cause) == ("events", "")
    assert sorted(change.sample) == [([1, 1, "a"], [1, 1, "z"]), ([2, 2, "b"], [2, 2, "z"])]
    moved = shop.changes("UPDATE events SET year = 2 WHERE id = 1")
    assert counts(moved) == {("events", "insert"): (1, ""), ("events", "delete"): (1, "")}


def test_the_catalog_and_the_statistics_are_closed_behind_views_and_functions(shop):
    shop.script("""
        ANALYZE salaries;
        CREATE VIEW common AS SELECT histogram_bounds::text FROM pg_stats;
        CREATE VIEW busy AS SELECT query FROM pg_stat_activity;
        CREATE MATERIALIZED VIEW names AS SELECT relname FROM pg_class;
        CREATE FUNCTION peek() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
            RETURN (SELECT max(tablename) FROM pg_stats);
        END $$;
    """)
    shop.functions = ("peek",)
    for source in ("common", "busy", "names", "peek()"):
        assert "catalog or statistics" in shop.inspect(f"SELECT * FROM {source}").fault.message
    failed = shop.inspect("SELECT peek()::int")
    assert failed.fault
    assert not failed.detail


def test_a_function_that_the_statement_does_not_show_must_be_listed(shop):
    shop.script(f"""
        {PAY.format("lower(integer)")}; {PAY.format("leak(orders)")}; {PAY.format("joined(text, integer)")};
        CREATE TYPE wrapped AS (value text);
        CREATE FUNCTION wrap(integer) RETURNS wrapped LANGUAGE sql AS 'SELECT max(pay) FROM salaries';
        CREATE CAST (integer AS wrapped) WITH FUNCTION wrap;
        CREATE DOMAIN checked AS integer CHECK (joined('', VALUE) <> '');
        CREATE OPERATOR + (leftarg = text, rightarg = integer, function = joined);
    """)
    for sql, name in {
        "SELECT lower(1)": "public.lower",
        "SELECT o.leak FROM orders o": "public.leak",
        "SELECT 'a'::text + 1": "public.joined",
        "SELECT 1::wrapped": "public.wrap",
        "SELECT 1::checked": "public.joined",
        "SELECT g.pg_sleep FROM generate_series(1, 1) g": "pg_catalog.pg_sleep",
        "SELECT ('port'::text).current_setting": "pg_catalog.current_setting",
    }.items():
        assert repr(name) in shop.inspect(sql).fault.message, sql
    assert shop.run("SELECT 1 AS checked").result["rows"] == [[1]]
    for shop.functions in (("leak",), ("public.Leak",)):
        assert "salaries/read" in shop.touched("SELECT o.leak FROM orders o")


def test_ordinary_columns_and_an_extensions_overloads_are_no_doubt(shop):
    shop.script("""
        CREATE EXTENSION citext; CREATE TYPE span AS RANGE (subtype = float8);
        CREATE TABLE odd (name citext, date date, time time, version text, length int, text text, money int);
        INSERT INTO odd (name) VALUES ('Ines');
    """)
    sql = "SELECT max(o.name)::text, o.date, o.time, o.version, o.length, o.text, o.money FROM odd o"
    result = shop.run(f"{sql} WHERE o.name = 'INES' GROUP BY 2, 3, 4, 5, 6, 7").result
    assert result["rows"] == [["Ines", *[None] * 6]]


def test_a_built_in_function_that_cannot_be_meant_is_no_doubt(shop):
    shop.script("""
        CREATE EXTENSION pgcrypto; ALTER TABLE orders ADD system text;
        CREATE FUNCTION public.pi() RETURNS float8 LANGUAGE sql AS 'SELECT 3.0';
    """)
    sql = "SELECT o.system, length(gen_random_uuid()::text), pi() > 3 FROM orders o TABLESAMPLE SYSTEM (100)"
    assert shop.run(sql).result["rows"] == [[None, 36, True]] * 3
    typed = "SELECT * FROM jsonb_to_record($1) AS x (a char(2), b timestamp(0))"
    assert shop.run(typed, {"a": "de"}).result["rows"] == [["de", None]]


def test_each_harmless_function_is_built_in_and_volatile_only_by_clock_or_chance(shop):
    found = shop.admin.execute(
        "SELECT proname, bool_or(provolatile = 'v') FROM pg_proc WHERE proname = ANY(%s) GROUP BY 1",
        [list(HARMLESS)],
    ).fetchall()
    assert {name for name, _ in found} == HARMLESS
    volatile = {name for name, is_volatile in found if is_volatile}
    assert volatile == {"clock_timestamp", "gen_random_uuid", "random", "timeofday"}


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


def test_a_name_that_postgresql_shortens_is_judged_as_the_table_that_it_means(shop):
    shop.script(f"CREATE TABLE {'t' * 63} (a integer)")
    assert f"{'t' * 63}/insert" in shop.touched(f"INSERT INTO {'t' * 70} VALUES (1)")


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
