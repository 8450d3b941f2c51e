"""The ways to set Sayso up, and the ones that it refuses."""

import re
import tomllib
from contextlib import closing

import pytest

from tests.faults.cluster import Cluster
from tests.harness.processes import ROOT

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
        ({"SAYSO_CALLER_LEASE": "15 minutes"}, "SAYSO_CALLER_LEASE must be seconds"),
        ({"SAYSO_WORKER_THREADS": "0"}, "SAYSO_WORKER_THREADS must be a whole number from 1"),
        ({"SAYSO_TRUSTED_PROXIES": "10.0.0.1"}, "SAYSO_TRUSTED_PROXIES must be a whole number"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(cluster, env, message):
    done = cluster.run("worker", **env)
    assert done.returncode != 0
    assert message in done.stderr


def test_help_describes_the_commands_that_the_manual_lists(cluster):
    described = re.findall(r"^  ([a-z-]+) +[A-Z]", cluster.run("--help").stdout, re.MULTILINE)
    section = (ROOT / "docs/operations.md").read_text().split("\n## Commands\n")[1].split("\n## ")[0]
    assert "serve" in described
    assert set(described) == set(re.findall(r"`([a-z-]+)`", section))


def test_the_version_is_that_of_sayso(cluster):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert cluster.run("--version").stdout.startswith(f"Sayso {project['version']},")


def test_the_deployment_check_is_clean_with_only_a_public_url(cluster):
    done = cluster.run("check", "--deploy", "--fail-level", "WARNING", SAYSO_PUBLIC_URL=PUBLIC)
    assert done.returncode == 0, done.stderr
