"""A shop with many ways into its closed tables, and what the plain driver says of it."""

import sqlite3
from collections import Counter

import psycopg

from tests.sql.databases import SECRET

# Each table and view, with a column of numbers and a column of text.
OPEN_TABLES = {
    "customers": ("id", "name"),
    "orders": ("id", "status"),
    "Order Items": ("order", 'it"em'),
    "notes": ("order_id", "body"),
    "teams": ("id", "name"),
    "badges": ("id", "label"),
    "history": ("order_id", "status"),
}
OPEN_VIEWS = {"open_orders": ("id", "status"), "select": ("id", "name")}
CLOSED_TABLES = {"salaries": ("id", "pay"), "Pay/Slips": ("team_id", "slip")}
CLOSED_VIEWS = dict.fromkeys(["staff", "directory", "contacts", "everyone"], ("id", "name"))
TABLES = [*OPEN_TABLES, *CLOSED_TABLES]
LABELS = {"Order%20Items": "Order Items", "order%20items": "Order Items"}  # where a preview's name differs
CLOSED_RESOURCES = ["shop/*/salaries/*", "shop/public/Pay%2FSlips/*", "shop/main/pay%2Fslips/*"]

SCHEMA = """
CREATE TABLE customers (id $KEY, name text UNIQUE);
CREATE TABLE orders (
    id $KEY, customer_id integer REFERENCES customers ON DELETE CASCADE ON UPDATE CASCADE,
    status text, total integer CHECK (total >= 0), seen text
);
CREATE TABLE "Order Items" (
    id $KEY, "order" integer REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, "it""em" text
);
CREATE TABLE notes (order_id integer REFERENCES orders ON DELETE SET NULL ON UPDATE CASCADE, body text);
CREATE TABLE history (id $KEY, order_id integer, status text);
CREATE TABLE teams (id $KEY, name text);
CREATE TABLE badges (id $KEY, label text);
CREATE TABLE salaries (id $KEY, pay text UNIQUE);
CREATE TABLE "Pay/Slips" (team_id integer REFERENCES teams ON DELETE CASCADE ON UPDATE CASCADE, slip text);
CREATE VIEW open_orders AS SELECT id, status FROM orders WHERE total > 15;
CREATE VIEW "select" AS SELECT o.id, name FROM open_orders o JOIN customers USING (id);
CREATE VIEW staff AS SELECT id, pay AS name FROM salaries;
CREATE VIEW directory AS SELECT c.id, s.name FROM customers c JOIN staff s USING (id);
CREATE VIEW contacts AS SELECT id, (SELECT min(slip) FROM "Pay/Slips") AS name FROM customers;
CREATE VIEW everyone AS SELECT id, name FROM customers UNION ALL SELECT id, name FROM directory;
"""
POSTGRES_ONLY = """
CREATE MATERIALIZED VIEW snapshot AS SELECT id, name FROM staff;
CREATE FUNCTION top_pay() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN RETURN (SELECT max(pay) FROM salaries); END $$;
CREATE FUNCTION caught_pay() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN PERFORM pay::integer FROM salaries; EXCEPTION WHEN OTHERS THEN RETURN SQLERRM; END $$;
CREATE FUNCTION tidy() RETURNS integer LANGUAGE sql AS 'DELETE FROM notes RETURNING order_id';
"""
FUNCTIONS = ["top_pay", "caught_pay", "tidy"]
ROWS = f"""
INSERT INTO customers VALUES (1, 'Ines'), (2, 'O''Mar'), (3, '<b>雪</b>'), (4, NULL);
INSERT INTO orders VALUES
    (1, 1, 'old', 10, NULL), (2, 1, 'old', 20, NULL), (3, 2, 'open', 30, NULL), (4, 3, NULL, 0, NULL);
INSERT INTO "Order Items" VALUES (1, 1, 'pen'), (2, 1, 'ink'), (3, 2, '7'), (4, 3, '');
INSERT INTO notes VALUES (1, 'twice'), (1, 'twice'), (3, 'rush'), (NULL, 'old');
INSERT INTO history VALUES (1, 2, 'new');
INSERT INTO teams VALUES (1, 'sales'), (2, 'ops'), (3, 'new');
INSERT INTO badges VALUES (1, 'red'), (2, 'blue');
INSERT INTO salaries VALUES (1, '{SECRET}-1'), (2, '{SECRET}-2'), (3, '{SECRET}-3');
INSERT INTO "Pay/Slips" VALUES (1, '{SECRET}-4'), (2, '{SECRET}-5');
"""
# An expression that fails with its argument in the error's text.
FAILING = {"sqlite": "json_extract('[]', {})", "postgres": "CAST(CAST({} AS integer) AS text)"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Maze:
    """It uses nothing of the connector."""

    def __init__(self, store):
        self.store, self.kind = store, store.kind
        store.script(SCHEMA)
        store.trigger(
            "log",
            "UPDATE OF status ON orders",
            "INSERT INTO history (order_id, status) VALUES (old.id, old.status)",
        )
        store.trigger("copy", "UPDATE ON badges", "UPDATE notes SET body = (SELECT max(name) FROM staff)")
        failing = FAILING[self.kind].format("pay")
        store.trigger("fail", "INSERT ON teams", f"UPDATE notes SET body = {failing} FROM salaries")
        self.refill()
        if self.kind == "postgres":
            store.script(POSTGRES_ONLY)
            store.rows("SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S'")

    def refill(self):
        emptied = "".join(f"DELETE FROM {quoted(table)};" for table in TABLES)
        self.store.script(f"BEGIN; {emptied} {ROWS} COMMIT")

    def dump(self):
        """The rows of each table, and the names of all that the database holds."""
        catalog = {
            "sqlite": "SELECT name FROM sqlite_master",
            "postgres": "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace",
        }
        queries = {table: f"SELECT * FROM {quoted(table)}" for table in TABLES} | {"": catalog[self.kind]}
        return {name: Counter(self.store.rows(query)) for name, query in queries.items()}

    def answer(self, sql):
        """The rows that a statement gives, or the text of its error. It is rolled back."""
        self.store.admin.execute("BEGIN")
        try:
            cursor = self.store.admin.execute(sql)
            return Counter(cursor.fetchall() if cursor.description else [])
        except (sqlite3.Error, psycopg.Error) as error:
            return str(error)
        finally:
            self.store.admin.execute("ROLLBACK")
