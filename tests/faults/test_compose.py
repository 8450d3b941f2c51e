"""docker-compose.yml with no Docker engine: its commands, health checks and environment, as processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from secrets import token_hex

import psycopg
import pytest

from tests.faults.cluster import company
from tests.harness import services
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

SECRETS = {name: token_hex(32) for name in ("SAYSO_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")}
DOTENV = {
    **SECRETS,
    "SAYSO_PUBLIC_URL": "https://sayso.example.com",
    "SAYSO_CREDENTIAL_SHOP": "Bearer from-env",
}


@pytest.fixture
def config(tmp_path):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("needs docker-compose 2 or newer on PATH (conda-forge has it; no engine is needed)")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def config(dotenv):
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in dotenv.items()))
        command = [program, "config", "--format", "json"]
        return subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True, text=True)

    return config


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(config, secret):
    refused = config({name: value for name, value in DOTENV.items() if name != secret})
    assert refused.returncode != 0
    assert secret in refused.stderr


def healthy(service):
    kind, *command = service["healthcheck"]["test"]
    folders = [os.path.dirname(each) for each in (sys.executable, services.postgres_program("pg_isready"))]  # noqa: PTH120
    env = {"PATH": os.pathsep.join([*folders, os.environ["PATH"]]), **service["environment"]}
    return subprocess.run(command, shell=kind == "CMD-SHELL", env=env, capture_output=True).returncode == 0


def test_the_services_get_healthy_run_an_action_and_can_be_restored_from_a_dump(config, tmp_path):
    if not services.installed():
        pytest.skip(services.HINT)
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(services.Postgres(SECRETS["POSTGRES_PASSWORD"])))
        redis = stack.enter_context(closing(services.Redis()))
        # All that differs: one host in place of four, free ports, and a temporary folder.
        local = {
            "@postgres:": "@127.0.0.1:",
            "@redis:": "@127.0.0.1:",
            r"0\.0\.0\.0": "127.0.0.1",
            r"\b5432\b": postgres.port,
            r"\b6379\b": redis.port,
            r"\b8000\b": services.free_port(),
            '"/data"': f'"{tmp_path}/data"',
            "/tmp/swept": f"{tmp_path}/swept",
        }
        text = config(DOTENV).stdout
        for there, here in local.items():
            text = re.sub(there, str(here), text)
        compose = json.loads(text)["services"]
        assert not any(healthy(service) for service in compose.values())

        redis.command = lambda: [*compose["redis"]["command"], "--bind", "127.0.0.1"]
        redis.answers = lambda: healthy(compose["redis"])
        redis.start()
        with psycopg.connect(postgres.start().url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {compose['postgres']['environment']['POSTGRES_DB']}")
        cluster = stack.enter_context(company(tmp_path, **compose["web"]["environment"]))
        _, web = (
            cluster.start(*compose[name]["command"][1:], **compose[name]["environment"])
            for name in ("worker", "web")
        )
        cluster.url = web.url
        for service in compose.values():
            eventually(lambda service=service: healthy(service), 120)

        agent = cluster.session()
        assert agent.run("get_item", {"item": "tea"})["state"] == "succeeded"
        assert cluster.shop.received[0].headers["Authorization"] == "Bearer from-env"

        # The backup and the restore of docs/deployment.md.
        card, restored = agent.submit("set_price", {"item": "tea", "price": 4}), postgres.create()
        dump = [services.postgres_program("pg_dump"), "--format", "custom", cluster.env["DATABASE_URL"]]
        restore = [
            services.postgres_program("pg_restore"),
            "--no-owner",
            "--exit-on-error",
            "--dbname",
            restored,
        ]
        subprocess.run(restore, input=subprocess.check_output(dump), check=True)
        cluster.kill_all()
        cluster.web(DATABASE_URL=restored)
        assert agent.get(card)["state"] == "validated"
