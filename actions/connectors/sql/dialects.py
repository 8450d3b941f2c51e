"""Picks the database by its URL. Each is imported on first use, as every command loads the connectors."""

from contextlib import closing

from actions.connectors.protocol import Target

from .database import Database
from .names import POSTGRES, SQLITE, Dialect


def dialect_of(url: str) -> Dialect:
    return "sqlite" if url.startswith(SQLITE) else "postgres"


def check_url(url: str) -> None:
    if url.startswith(SQLITE):
        from . import sqlite

        sqlite.check_url(url)
    elif url.startswith(POSTGRES):
        from . import postgres

        postgres.check_url(url)
    else:
        raise ValueError("it must be like postgresql://role@host/database or sqlite:///shop.db")


def opened(target: Target, *, writes: bool) -> closing[Database]:
    if dialect_of(target.url) == "sqlite":
        from .sqlite import Sqlite

        return closing(Sqlite(target, writes=writes))
    from .postgres import Postgres

    return closing(Postgres(target, writes=writes))
