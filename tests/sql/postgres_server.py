"""An empty database on the tests' PostgreSQL, with a role for the agent that is no superuser."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import psycopg
from psycopg.sql import SQL

PASSWORD = "the agent's pass:w@rd"
EMPTY = """
SET lock_timeout = '20s';
DO $$ DECLARE each name; BEGIN
    FOR each IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema)' LOOP
        EXECUTE format('DROP SCHEMA %I CASCADE', each);
    END LOOP;
END $$;
CREATE SCHEMA public;
GRANT USAGE ON SCHEMA public TO agent;
"""


@dataclass
class Database:
    url: str  # for the agent's role
    password: str
    admin: psycopg.Connection  # what it creates is granted to the agent's role


@cache
def created_on(server):
    url = server.create()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(SQL("CREATE ROLE agent LOGIN PASSWORD {}").format(PASSWORD))
        admin.execute(f"REVOKE TEMP ON DATABASE {admin.info.dbname} FROM PUBLIC")
        for grant in ("SELECT, INSERT, UPDATE, DELETE ON TABLES", "USAGE ON SEQUENCES", "USAGE ON SCHEMAS"):
            admin.execute(f"ALTER DEFAULT PRIVILEGES GRANT {grant} TO agent")
    return url


@contextmanager
def postgres_database(server):
    """`server` is the fixture `postgres`. The URL is the same each time, so use one at a time."""
    url = created_on(server)
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(EMPTY)
        yield Database(f"postgresql://agent@{url.partition('@')[2]}", PASSWORD, admin)
