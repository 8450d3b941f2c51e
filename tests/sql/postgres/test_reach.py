"""What PostgreSQL says that a statement touches, through a role that is no superuser."""

from actions.connectors.sql.postgres_functions import HARMLESS
from intents.engine.reasons import Code
from tests.sql.databases import SECRET
from tests.sql.postgres.conftest import CONNECTOR, counts

PAY = "CREATE FUNCTION {} RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT pay FROM salaries); END $$"
EVENTS = """
CREATE TABLE events (id integer, year integer, note text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE events_old PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_new (note text, year integer NOT NULL, id integer NOT NULL);
ALTER TABLE events ATTACH PARTITION events_new FOR VALUES IN (2);
INSERT INTO events VALUES (1, 1, 'a'), (2, 2, 'b');
"""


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


def test_a_name_that_postgresql_shortens_is_judged_as_the_table_that_it_means(shop):
    shop.script(f"CREATE TABLE {'t' * 63} (a integer)")
    assert f"{'t' * 63}/insert" in shop.touched(f"INSERT INTO {'t' * 70} VALUES (1)")


def test_no_error_of_a_change_quotes_what_a_trigger_has_read_from_a_foreign_table(shop):
    shop.script(f"""
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE bonuses (pay text) SERVER files OPTIONS (program 'echo {SECRET}')
    """)
    shop.trigger("capped", "UPDATE ON orders", "RAISE 'over %', (SELECT pay FROM bonuses)")

    found = shop.inspect("UPDATE orders SET total = 1000")

    assert "raise exception" in found.fault.message
    assert SECRET not in repr(found)
