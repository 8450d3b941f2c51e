"""Uses a gateway as people and agents would, and writes down its database. `make.sh` runs this."""

import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.grants.steps import give
from tests.harness import services
from tests.release.installation import RECORDED_ISSUER, Installation, identity_provider
from tests.sayso.accounts.visitor import PASSWORD, Visitor

ACCOUNTS = f"""
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from sayso.accounts.models import Rules
call_command("apply", {str(Path(__file__).with_name("company.yaml"))!r})
call_command("import-tools", "up")
User.objects.update(password=make_password({PASSWORD!r}))
User.objects.filter(username="root").update(is_staff=True, is_superuser=True)
Rules.objects.create(pk=1).mapped_groups.create(value="idp-leads", group=Group.objects.get(name="leads"))
"""


def main(folder):
    with closing(services.Postgres()) as postgres, identity_provider() as issuer:
        for name, url in {"sqlite": "", "postgresql": postgres.start().create()}.items():
            with (
                tempfile.TemporaryDirectory() as work,
                closing(Installation(Path(work), issuer, url)) as site,
            ):
                record(site, Path(folder), name)


def record(site, folder, name):
    assert (done := site.run("shell", "-c", ACCOUNTS)).returncode == 0, done.stderr
    site.provision("")
    web = site.web()
    ben = Visitor(site)
    ben.sign_in("ben")
    totp_key, recovery_codes = ben.enrol()
    site.secrets["ben"] = ben.http.cookies["sessionid"]
    assert site.sign_in_at_provider(["idp-leads"]).admitted
    sessions = work(site)
    readings = site.read(sessions)
    web.stop()
    exported, verified = site.commands(["export"], ["audit", "verify"])
    facts = {
        "secrets": {key: site.secrets[key] for key in ("ben", "root", "pricer/ana", "refunder/ana")},
        "totp_key": totp_key,
        "recovery_code": recovery_codes[0],
        "checkpoint": verified["out"].strip(),
        "sessions": sessions,
        **readings,
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in facts.items())
    (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (folder / "export.yaml").write_text(exported["out"])
    (folder / "surface.txt").write_text(surface(site))
    site.sql("DELETE FROM monitoring_heartbeat")  # it names the host
    site.sql(f"UPDATE socialaccount_socialaccount SET provider = '{RECORDED_ISSUER}'")
    (folder / f"{name}.sql").write_text(dump(site))


def work(site):
    ben, agents, names = site.person("ben"), {}, {}

    def submit(session, name, operation, **arguments):
        if session not in agents:
            agents[session] = site.session(key=session, purpose="Prices für März")
        names.setdefault(session, []).append(name)
        return agents[session].submit(operation, arguments, actionId=name)

    def pay(name, amount, state):
        action = submit("paying", name, "pay", payee="acme", amount=amount)
        agents["paying"].call(action, "claim", claimId=name).raise_for_status()
        agents["paying"].call(action, "result", claimId=name, state=state, result={"n": 1}).raise_for_status()

    read = submit("finished", "read", "get_item", item="tea")
    finished = agents["finished"]
    finished.reaches(read, "succeeded")
    finished.reaches(submit("finished", "refused", "get_item", item="nothing"), "failed")
    finished.reaches(submit("finished", "denied", "get_item", item="gold"), "denied")
    ben.approve(note := submit("finished", "noted", "up_note", text="Thé ☕"), comment="Fine")
    finished.reaches(note, "succeeded")
    ben.reject(submit("finished", "rejected", "set_price", item="tea", price=0.1), comment="Too cheap")
    finished.http.delete("/api/v1/session").raise_for_status()

    submit("waiting", "card", "set_price", item="tea", price=4.5)
    submit("waiting", "tool-card", "up_note", text="Later")

    origin = submit("granted", "origin", "set_price", item="jam", price=3)
    give(ben, origin, count=2, seconds=6 * 86400, arguments={"price": {"min": 1, "max": 5}})
    agents["granted"].reaches(origin, "succeeded")
    agents["granted"].reaches(submit("granted", "covered", "set_price", item="jam", price=4), "succeeded")

    pay("paid", 30, "succeeded")
    pay("not-paid", 50, "failed")
    return {name: {"token": agent.token, "actions": names[name]} for name, agent in agents.items()}


def surface(site):
    done = site.run("shell", "-v0", "-c", "from tests.release import surface; surface.main()")
    assert done.returncode == 0, done.stderr
    return done.stdout


def dump(site):
    if url := site.env["DATABASE_URL"]:
        options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", url]
        text = subprocess.check_output([services.postgres_program("pg_dump"), *options], text=True)
        return re.sub(r"(?m)^(--.*|\\.*|)\n", "", re.sub(r"\n {4}", " ", text))
    with closing(sqlite3.connect(f"{site.env['SAYSO_DATA_DIR']}/sayso.sqlite3")) as database:
        return "\n".join(database.iterdump()) + "\n"
