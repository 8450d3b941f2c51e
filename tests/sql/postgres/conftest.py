"""Calls the connector as a worker does, on a PostgreSQL with the usual shop."""

from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from actions.connectors.protocol import Job, Target
from actions.connectors.sql.connector import SqlConnector
from intents.engine.definitions import OperationDefinition
from tests.harness.waiting import eventually
from tests.sql.databases import SHOP, Postgres
from tests.sql.postgres_server import postgres_database

CONNECTOR = SqlConnector()


class Shop(Postgres):
    def __init__(self, database):
        super().__init__(database)
        self.script(SHOP)
        self.functions, self.closed, self.timeout = (), "shop/public/salaries/*", 60
        self.receipts = []

    @property
    def target(self):
        return Target("shop", self.url, "", self.timeout, self.password, functions=self.functions)

    def wait_until_alone(self):
        others = "SELECT FROM pg_stat_activity WHERE usename = 'agent'"
        eventually(lambda: not self.rows(others))

    def job(self, sql, *params):
        writes = sql.split()[0] in ("INSERT", "UPDATE", "DELETE")
        name, effect = ("shop_change", "write") if writes else ("shop_query", "read")
        return Job(
            *("key", "id", self.target),
            OperationDefinition(name=name, connection="shop", effect=effect, inspected=True),
            {"sql": sql, "params": list(params)},
            *("", None, "agent", "ana", (), datetime.now(UTC), ""),
            record_receipt=lambda receipt: not self.receipts.append(receipt),
            could_use=lambda operation, resource: not fnmatchcase(resource, self.closed),
        )

    def inspect(self, sql, *params):
        return CONNECTOR.inspect(self.job(sql, *params))

    def touched(self, sql):
        return {each.removeprefix("shop/").removeprefix("public/") for each in self.inspect(sql).resources}

    def changes(self, sql):
        found = self.inspect(sql)
        assert not found.fault, (found.fault, found.detail)
        return {(each.table, each.verb): each for each in found.changes}

    def approved(self, sql, *params):
        found = self.inspect(sql, *params)
        assert not found.fault, (found.fault, found.detail)
        return replace(self.job(sql, *params), resources=found.resources, fingerprint=found.fingerprint)

    def run(self, sql, *params):
        return CONNECTOR.run(self.approved(sql, *params))


@pytest.fixture
def shop(postgres):
    with postgres_database(postgres) as database:
        yield Shop(database)


def counts(changes):
    return {key: (each.count, each.cause) for key, each in changes.items()}
