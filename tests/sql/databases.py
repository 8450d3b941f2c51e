"""The same small shop on both databases, with a connection of the test's own to look at it."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.sql.postgres_server import postgres_database

SECRET = "MARKED"  # in every value of the closed tables
CREDENTIAL = "SAYSO_CREDENTIAL_SQL"
SHOP = f"""
CREATE TABLE customers (id $KEY, name text NOT NULL, email text UNIQUE);
CREATE TABLE orders (
    id $KEY, customer_id integer REFERENCES customers, status text,
    total integer CHECK (total >= 0), seen text
);
CREATE TABLE order_items (id $KEY, order_id integer REFERENCES orders ON DELETE CASCADE, item text);
CREATE TABLE salaries (name text, pay text);
CREATE VIEW open_orders AS SELECT id, total FROM orders WHERE status = 'open';
CREATE VIEW staff AS SELECT name, pay FROM salaries;
INSERT INTO customers (name, email) VALUES ('Ines', 'ines@example.com'), ('Omar', NULL);
INSERT INTO orders (customer_id, status, total) VALUES (1, 'old', 10), (1, 'old', 20), (2, 'open', 30);
INSERT INTO order_items (order_id, item) VALUES (1, 'pen'), (1, 'ink'), (2, 'pad'), (3, 'cap');
INSERT INTO salaries VALUES ('{SECRET}-name', '{SECRET}-pay');
"""


class Sqlite:
    kind, schema, password = "sqlite", "main", ""

    def __init__(self, file):
        self.file, self.url = file, f"sqlite:///{file}"
        self.admin = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self.admin.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")

    def script(self, text):
        self.admin.executescript(text.replace("$KEY", "integer PRIMARY KEY"))

    def rows(self, sql):
        return self.admin.execute(sql).fetchall()

    def trigger(self, name, event, body):
        self.script(f"CREATE TRIGGER {name} AFTER {event} BEGIN {body}; END")

    def close(self):
        self.admin.close()


class Postgres:
    kind, schema = "postgres", "public"

    def __init__(self, database):
        self.url, self.password, self.admin = database.url, database.password, database.admin

    def script(self, text):
        self.admin.execute(text.replace("$KEY", "serial PRIMARY KEY"))

    def rows(self, sql):
        return self.admin.execute(sql).fetchall()

    def trigger(self, name, event, body):
        self.script(f"""
            CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
            CREATE TRIGGER {name} AFTER {event} FOR EACH ROW EXECUTE FUNCTION {name}()
        """)


@contextmanager
def empty_database(kind, request):
    if kind == "sqlite":
        folder = request.getfixturevalue("tmp_path_factory").mktemp("sql")
        with closing(Sqlite(folder / "shop.db")) as database:
            yield database
    else:
        with postgres_database(request.getfixturevalue("postgres")) as database:
            yield Postgres(database)


def only_on(kind):
    return pytest.mark.parametrize("store", [kind], indirect=True)
