import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.db import transaction
from django.utils import timezone

from sayso.monitoring import doctor, heartbeat
from sayso.monitoring.models import Heartbeat
from tests.harness.processes import environment
from tests.harness.waiting import eventually


def in_a_shell(**env):
    shell = {key: value for key, value in environment(**env).items() if "CREDENTIAL" not in key}
    return subprocess.run(
        [sys.executable, "-m", "sayso", "doctor"], env=shell, capture_output=True, text=True
    )


def failures():
    return {subject: text for level, subject, text in doctor.examine() if level == "FAIL"}


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so that it is nobody else's, but not listening
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_sound_gateway_passes_from_a_shell_without_its_secrets_and_nothing_is_sent(gateway, remote, shop):
    gateway.session("patcher").run("read_file", {}, resource="repo")  # a mirror is ok once it is fetched
    eventually(heartbeat.alive().exists)
    done = in_a_shell()
    assert done.returncode == 0, done.stdout + done.stderr
    subjects = ["database", "broker", "migrations", "audit", "worker", "connection repo"]
    subjects += ["SAYSO_CREDENTIAL_SHOP", "connection shop"]
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == [f"ok    {s}" for s in subjects]
    assert shop.received == []


def test_each_broken_connection_and_missing_credential_is_named(gateway, remote, shop, closed_port):
    gateway.apply(f"""
        connections:
          - {{name: down, type: http, url: "http://127.0.0.1:{closed_port}", credential: SAYSO_CREDENTIAL_NO}}
          - {{name: repo, type: git, url: {remote.path}, branch: nowhere}}
          - {{name: tools, type: mcp, command: [no-such-program], env: {{KEY: SAYSO_CREDENTIAL_KEY}}}}
          - {{name: present, type: mcp, command: [{sys.executable}]}}
    """)
    eventually(heartbeat.alive().exists)
    found = failures()
    connections = {"connection down", "connection repo", "connection tools"}
    assert found.keys() == connections | {"SAYSO_CREDENTIAL_NO", "SAYSO_CREDENTIAL_KEY"}
    assert "refused" in found["connection down"]
    assert "no branch nowhere" in found["connection repo"]


def test_an_old_heartbeat_is_no_live_worker(bare_gateway, monkeypatch):
    with transaction.atomic():
        Heartbeat.objects.create(worker="gone", at=timezone.now())
        monkeypatch.setattr(heartbeat, "SILENCE", timedelta(seconds=-5))
        assert failures().keys() == {"worker"}


def test_permissions_that_a_killed_migration_left_out_are_named(database):
    with transaction.atomic():
        Permission.objects.filter(codename="settle_action").delete()
        assert "admin permissions are missing" in failures()["migrations"]
        transaction.set_rollback(True)


@pytest.mark.any_stack
def test_the_wrong_folder_and_a_dead_redis_fail_and_no_database_is_made(tmp_path, closed_port):
    redis = f"redis://:hush-password@127.0.0.1:{closed_port}/0"
    done = in_a_shell(SAYSO_DATA_DIR=str(tmp_path), DATABASE_URL="", REDIS_URL=redis)
    assert done.returncode == 1
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == ["FAIL  database", "FAIL  broker"]
    assert "hush-password" not in done.stdout + done.stderr
    assert not (tmp_path / "sayso.sqlite3").exists()
