"""The connection to PostgreSQL: its limits, its password, its role, and the proof of a commit."""

import os
import re
import signal
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from django.conf import settings

from actions.connectors.protocol import Refused, Succeeded, Uncertain, Unreached
from actions.connectors.sql.database import Rejected
from actions.connectors.sql.postgres import Postgres, check_url
from actions.models import Action
from intents.models import Session
from tests.harness import services
from tests.harness.processes import ROOT
from tests.sql.postgres.conftest import CONNECTOR, Shop
from tests.sql.postgres_server import postgres_database

RAISE = "UPDATE orders SET total = total + 1 WHERE id = 1"
TOTAL = "SELECT total FROM orders WHERE id = 1"
AGENT = "FROM pg_stat_activity WHERE usename = 'agent'"


class WorkerDied(Exception):
    pass


def health(target):
    with closing(Postgres(target, writes=False)) as database:
        return database.health()


def run_with(shop, before_commit):
    """Gives the outcome of a change, and the job that the next attempt would get."""

    def record_receipt(receipt):
        shop.receipts.append(receipt)
        before_commit()
        return True

    job = shop.approved(RAISE)
    try:
        outcome = CONNECTOR.run(replace(job, record_receipt=record_receipt))
    except WorkerDied:
        outcome = None
    return outcome, replace(job, receipt=shop.receipts[-1])


def die():
    raise WorkerDied


def test_a_query_is_read_only_even_through_a_listed_function(shop):
    shop.script("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM order_items'")
    shop.functions = ("wipe", "nextval")
    for sql in ("SELECT wipe()", "SELECT nextval('orders_id_seq')"):
        assert "read only" in shop.inspect(sql).fault.message
    assert shop.rows("SELECT count(*), max(last_value) FROM order_items, orders_id_seq") == [(4, 3)]


def test_a_slow_statement_and_a_wait_for_a_lock_end_at_their_limits(shop):
    slow, waiting = shop.approved(TOTAL), shop.approved(RAISE)
    shop.timeout = 1.5
    endless = "SELECT count(*) FROM (SELECT generate_series(1, 1e12) FROM orders) numbers"
    slow = replace(slow, target=shop.target, arguments={"sql": endless})
    assert "time limit" in CONNECTOR.run(slow).reason.message
    for lock in ("SELECT FROM orders FOR UPDATE", "LOCK orders"):
        with shop.admin.transaction():
            shop.script(lock)
            outcome = CONNECTOR.run(replace(waiting, target=shop.target))
        assert outcome == Unreached("shop could not run it just now: lock not available.")
    shop.wait_until_alone()
    assert shop.rows(TOTAL) == [(10,)]


def test_a_role_that_is_set_to_read_only_or_to_a_shorter_limit_stays_so(shop):
    shop.functions = ("current_setting",)
    limits = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout')"
    for setting in ("default_transaction_read_only = on", "statement_timeout = '9s'", "lock_timeout = '1h'"):
        shop.script(f"ALTER ROLE agent SET {setting}")
    try:
        assert shop.run(limits).result["rows"] == [["9s", "5s"]]
        assert "read only" in shop.inspect(RAISE).fault.message
    finally:
        shop.script("ALTER ROLE agent RESET ALL")


def test_a_server_that_hangs_at_the_commit_frees_the_worker_and_is_asked_later(shop):
    job, frozen = shop.approved(RAISE), []
    shop.wait_until_alone()

    def freeze(receipt):
        shop.receipts.append(receipt)
        frozen.extend(pid for (pid,) in shop.rows(f"SELECT pid {AGENT} AND backend_xid IS NOT NULL"))
        os.kill(frozen[0], signal.SIGSTOP)
        return True

    shop.timeout = 2
    try:
        assert isinstance(CONNECTOR.run(replace(job, target=shop.target, record_receipt=freeze)), Uncertain)
        again = replace(job, receipt=shop.receipts[0])
        assert CONNECTOR.prove(replace(again, target=replace(job.target, timeout=0.6))) is None
    finally:
        os.kill(frozen[0], signal.SIGCONT)
    assert isinstance(CONNECTOR.run(again), Succeeded)
    assert shop.rows(TOTAL) == [(11,)]


def test_a_commit_is_proven_and_not_repeated(shop):
    outcome, again = run_with(shop, lambda: None)
    assert CONNECTOR.prove(again) == CONNECTOR.run(again) == outcome
    assert (outcome.result["rows"], shop.rows(TOTAL)) == (1, [(11,)])


def test_a_change_that_was_lost_before_its_commit_is_proven_so_and_run_again(shop):
    def cut_off():
        shop.rows(f"SELECT pg_terminate_backend(pid, 9000) {AGENT}")

    for total, fault, expected in ((10, die, type(None)), (11, cut_off, Uncertain)):
        outcome, again = run_with(shop, fault)
        assert isinstance(outcome, expected)
        assert CONNECTOR.prove(again).conclusive
        assert shop.rows(TOTAL) == [(total,)]
        assert isinstance(CONNECTOR.run(again), Succeeded)
    assert shop.rows(TOTAL) == [(12,)]


def test_after_the_servers_crash_no_other_transaction_is_taken_for_the_change(postgres):
    with closing(services.Postgres()) as server, postgres_database(server.start()) as database:
        shop, url = Shop(database), database.admin.info.dsn + " password=test"
        _, committed = run_with(shop, lambda: None)
        outcome, lost = run_with(shop, server.stop)
        assert isinstance(outcome, Uncertain)
        assert CONNECTOR.prove(lost) is None
        waiting = CONNECTOR.run(lost)
        assert (waiting.retry_after, waiting.conclusive) == (1, False)
        database.admin.close()
        server.start()
        with psycopg.connect(url, autocommit=True) as shop.admin:
            for _ in range(5):  # these may get the lost transaction's id
                shop.script("UPDATE customers SET name = name")
            assert isinstance(CONNECTOR.prove(committed), Succeeded)
            assert isinstance(CONNECTOR.prove(lost), Refused)
            assert shop.rows(TOTAL) == [(11,)]
    with postgres_database(postgres) as database:
        assert CONNECTOR.prove(replace(committed, target=Shop(database).target)) is None


def test_the_password_comes_only_from_the_credential_and_is_in_no_message(shop, monkeypatch, tmp_path):
    (tmp_path / "pgpass").write_text("*:*:*:agent:" + shop.password.replace(":", "\\:"))
    (tmp_path / "pgpass").chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    monkeypatch.setenv("PGPASSWORD", shop.password)
    for shop.password, cause in (("", "no password supplied"), ("wrong-4711", "authentication failed")):
        message = shop.inspect("SELECT 1").message
        assert cause in message
        assert "wrong-4711" not in message


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://agent:hush@db/shop", "no password"),
        ("postgresql://agent@db/shop?password=hush", "no password"),
        ("postgresql://agent:hu/sh@db/shop", "the form"),
        ("postgresql://agent:%hush@db/shop", "the form"),
        ("postgresql://db/shop", "the form"),
        ("postgresql://agent@db/shop?options=-crole%3Dhush", "cannot set options"),
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        check_url(url)
    assert "hu" not in str(refusal.value)


def test_saysos_own_database_is_refused_by_its_address_and_by_its_tables(shop, monkeypatch):
    for key, value in {"HOST": "db", "PORT": "", "NAME": "sayso"}.items():
        monkeypatch.setitem(settings.DATABASES["default"], key, value)
    check_url("postgresql://agent@db/shop")
    with pytest.raises(ValueError, match="Sayso's own"):
        check_url("postgres://other@db:5432/sayso")
    monkeypatch.undo()

    shop.script("CREATE SCHEMA hidden; REVOKE ALL ON SCHEMA hidden FROM agent")
    for model in (Action, Session):
        shop.script(f"CREATE TABLE hidden.{model._meta.db_table} ()")
    assert "Sayso's own" in shop.inspect("SELECT 1").fault.message
    with pytest.raises(Rejected, match="Sayso's own"):
        health(shop.target)


def test_a_role_with_more_than_grants_gets_a_note(shop):
    assert health(shop.target).level == "ok"
    superuser = health(replace(shop.target, url=shop.url.replace("agent@", "sayso@"), credential="test"))
    assert (superuser.level, "is a superuser" in superuser.text) == ("note", True)
    shop.script("GRANT pg_read_server_files TO agent")
    try:
        assert "has pg_read_server_files" in health(shop.target).text
    finally:
        shop.script("REVOKE pg_read_server_files FROM agent")


def test_the_manuals_grants_are_enough_and_leave_other_tables_closed(shop):
    (grants,) = re.findall(r"```sql\n(CREATE ROLE.*?)```", (ROOT / "docs/sql.md").read_text(), re.DOTALL)
    shop.script(grants.replace("DATABASE shop", f"DATABASE {shop.admin.info.dbname}"))
    shop.url, shop.password = shop.url.replace("agent@", "shop_agent@"), "choose-a-password"
    shop.closed = ""
    assert health(shop.target).level == "ok"
    assert shop.run("INSERT INTO orders (customer_id) SELECT id FROM customers").result["rows"] == 2
    assert shop.run("DELETE FROM orders WHERE status = 'old'").result["rows"] == 5
    assert isinstance(CONNECTOR.prove(replace(shop.job(RAISE), receipt=shop.receipts[-1])), Succeeded)
    assert "permission denied" in shop.inspect("SELECT * FROM salaries").detail
    shop.functions = ("current_setting",)
    assert shop.run("SELECT current_setting('temp_file_limit')").result["rows"] == [["1GB"]]
