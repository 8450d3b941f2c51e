"""The ways to set Sayso up, and the ones that it refuses."""

import re
from contextlib import closing

import pytest

from tests.faults.cluster import Cluster, company

pytestmark = pytest.mark.any_stack

PUBLIC = "https://sayso.example.com"


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        yield cluster


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_processes_that_start_together_migrate_once(cluster, request, database):
    if database == "postgres":
        cluster.env["DATABASE_URL"] = request.getfixturevalue("postgres").create()
    for command in [cluster.start("export") for _ in range(3)]:
        assert command.process.wait(180) == 0, command.log
    assert cluster.sql("SELECT app, name FROM django_migrations GROUP BY app, name HAVING count(*) > 1") == []


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({}, "A worker needs REDIS_URL"),
        ({"REDIS_URL": "localhost:6379"}, "REDIS_URL must look like"),
        ({"DATABASE_URL": "mysql://localhost/sayso"}, "DATABASE_URL must look like"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(cluster, env, message):
    done = cluster.run("worker", **env)
    assert done.returncode != 0
    assert message in done.stderr


def test_the_deployment_check_is_clean_with_only_a_public_url(cluster):
    done = cluster.run("check", "--deploy", "--fail-level", "WARNING", SAYSO_PUBLIC_URL=PUBLIC)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, postgres):
    env = {"DATABASE_URL": postgres.create(), "SAYSO_PUBLIC_URL": PUBLIC}
    with company(tmp_path_factory.mktemp("proxied"), **env) as cluster:
        cluster.web()
        yield cluster


def test_postgresql_without_redis_is_its_own_worker_and_names_the_shared_key(proxied):
    assert proxied.session().run("get_item", {"item": "tea"})["state"] == "succeeded"
    proxied.processes[0].says("SAYSO_SECRET_KEY")


def test_behind_a_tls_proxy_cookies_are_secure_and_links_are_public(proxied):
    page = proxied.http().get("/accounts/login/", headers={"Host": "sayso.example.com"})
    assert re.search("csrftoken=.*; Secure", page.headers["Set-Cookie"])
    assert page.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert proxied.session().opened["reviewUrl"].startswith(f"{PUBLIC}/approvals/")


def test_behind_a_tls_proxy_only_the_public_origin_decides(proxied):
    card, ben = proxied.session().submit("set_price", {"item": "tea", "price": 4}), proxied.person("ben")
    ben.http.headers.update({"Host": "sayso.example.com", "Origin": "http://sayso.example.com"})
    assert ben.decide(card, "reject").status_code == 403
    ben.http.headers["Origin"] = PUBLIC
    assert ben.decide(card, "reject").status_code == 200


def test_behind_a_tls_proxy_plain_http_is_redirected_and_other_hosts_are_refused(proxied):
    plain = proxied.http().get("/admin/", headers={"X-Forwarded-Proto": "http"})
    assert (plain.status_code, plain.headers["Location"]) == (301, f"{PUBLIC}/admin/")
    assert proxied.http().get("/admin/", headers={"Host": "other.example.com"}).status_code == 400
