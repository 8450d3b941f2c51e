"""Follows docs/openapi.md and docs/facts.md against a real Gitea."""

import json
import re
from io import StringIO

import httpx
from django.contrib.auth.models import User
from django.core.management import call_command

from actions import actor_tokens
from intents.models import Connection, Operation
from tests.approvals.scenes import id_of
from tests.harness.gateway import outcome
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually


def run_once_gitea_has_checked(session, reviewers, operation, arguments):
    """After each push, Gitea checks a pull request in the background, and refuses a merge meanwhile."""

    def attempt():
        action = session.reaches(session.submit(operation, arguments), "validated")
        for reviewer in reviewers:
            reviewer.approve(action)
        ended = session.wait(action)
        assert ended["state"] == "succeeded" or "Please try again later" in str(ended["result"]), str(ended)
        return ended["state"] == "succeeded"

    eventually(attempt, 60)


def test_the_manual_leads_to_a_pull_request_that_the_actor_has_rebased_and_merged(
    gitea, bare_gateway, tmp_path
):
    config = re.search(r"<<'EOF'\n(.*?)EOF\n", (ROOT / "docs/openapi.md").read_text(), re.DOTALL)[1]
    assert len(config.partition("permissions:")[0].strip().splitlines()) <= 10
    User.objects.create(username="me")
    bare_gateway.apply(config.replace("http://localhost:3000", gitea.url))
    document, file, warnings = httpx.get(f"{gitea.url}/swagger.v1.json"), tmp_path / "gitea.json", StringIO()
    file.write_bytes(document.content)
    call_command("import-openapi", "gitea", file, stdout=StringIO(), stderr=warnings)
    ids = [each["operationId"] for item in document.json()["paths"].values() for each in item.values()]
    assert set(Operation.objects.values_list("name", flat=True)) == {f"gitea_{each}" for each in ids}
    assert len(ids) > 400 and warnings.getvalue() == ""

    owner, actor = gitea.new_user(), gitea.new_user()
    repository = gitea.new_repository(owner)
    gitea.add_collaborator(repository, actor)
    gitea.add_files(repository, {"docs/new.txt": b"new\n"}, owner, new_branch="feature")
    base = gitea.add_files(repository, {"other.txt": b"other\n"}, owner)
    pulls = f"/repos/{repository}/pulls"
    gitea.api("POST", pulls, owner, json={"head": "feature", "base": "main", "title": "New"})
    where = dict(zip(("owner", "repo"), repository.split("/"), strict=True))

    def parents(branch):
        head = gitea.api("GET", f"/repos/{repository}/commits", params={"sha": branch, "limit": 1})[0]
        return [parent["sha"] for parent in head["parents"]]

    def approved(operation, **arguments):
        run_once_gitea_has_checked(session, [me], operation, {**where, "index": 1, **arguments})

    session, me = bare_gateway.session("merger", "me"), bare_gateway.person("me")
    assert outcome(session.submit("gitea_repoGet", where)) == ("denied", "no_actor_token")
    destination = re.search(r'name="destination" value="(.*?)"', me.http.get("/accounts/tokens/").text)[1]
    token = gitea.new_token(actor.name, ["write:repository"])
    me.http.post(
        "/accounts/tokens/", data={"connection": "gitea", "destination": destination, "token": token}
    )

    assert parents("feature") != [base]
    approved("gitea_repoUpdatePullRequest", style="rebase")  # in the body, Gitea would ignore it and merge
    assert parents("feature") == [base]
    base = gitea.add_files(repository, {"third.txt": b"third\n"}, owner)
    eventually(lambda: gitea.api("GET", f"{pulls}/1")["base"]["sha"] == base)
    approved("gitea_repoMergePullRequest", Do="rebase")
    assert parents("main") == [base]
    pull = gitea.api("GET", f"{pulls}/1")
    assert (pull["merged"], pull["merged_by"]["login"]) == (True, actor.name)
    read = session.run("gitea_repoGetRawFile", {**where, "filepath": "docs/new.txt"})
    assert read["result"]["body"] == "new\n"


def test_a_merge_card_shows_the_pull_request_and_a_push_between_two_approvals_stops_it(
    gitea, gateway, tmp_path
):
    adjustment = re.search(r"```yaml\n(adjustments:.*?)```", (ROOT / "docs/facts.md").read_text(), re.DOTALL)[
        1
    ]
    merge, owner = "gitea_repoMergePullRequest", gitea.new_user()
    config = {
        "users": [{"name": name, "groups": ["mergers"]} for name in ("one", "two")],
        "connections": [
            {"name": "gitea", "type": "http", "url": f"{gitea.url}/api/v1", "credential": "per-actor"}
        ],
        "permissions": [{"name": "merging", "user": "ana", "operations": [merge], "resources": ["gitea/**"]}],
        "policies": [
            {
                "name": "pricing",
                "type": "intent",
                "reviewers": "mergers",
                "quorum": 2,
                "verdicts": {merge: "ASK"},
            }
        ],
    }
    gateway.apply(f"{json.dumps(config)}\n---\n{adjustment.replace('http://localhost:3000', gitea.url)}")
    (file := tmp_path / "gitea.json").write_bytes(httpx.get(f"{gitea.url}/swagger.v1.json").content)
    call_command(
        "import-openapi", "gitea", file, f"--only={merge}", "--only=repoGetPullRequest", stdout=StringIO()
    )
    actor_tokens.store(User.objects.get(username="ana"), Connection.objects.get(name="gitea"), owner.token)
    repository = gitea.new_repository(owner)
    shown = gitea.add_files(repository, {"new.txt": b"new\n"}, owner, new_branch="feature")
    pulls = f"/repos/{repository}/pulls"
    pull = gitea.api("POST", pulls, owner, json={"head": "feature", "base": "main", "title": "Add <new>"})
    gitea.add_files(repository, {"other.txt": b"other\n"}, owner, new_branch="untouched")
    gitea.api("POST", pulls, owner, json={"head": "untouched", "base": "main", "title": "Stays as shown"})
    arguments = {"owner": owner.name, "repo": repository.partition("/")[2], "index": 1, "Do": "merge"}
    session, one, two = gateway.session(), gateway.person("one"), gateway.person("two")

    def looked_up(action):
        html = two.http.get(f"/approvals/{id_of(action)}").text
        return html[: html.index("<dt>Intent")]

    missing = session.run(merge, arguments | {"index": 99})
    assert (*outcome(missing), one.cards()) == ("denied", "fact_unavailable", [])
    assert "not found" in missing["reason"]["message"]

    action = session.reaches(session.submit(merge, arguments), "validated")
    card = looked_up(action)
    for label, value in (("Title", "Add &lt;new&gt;"), ("Author", owner.name), ("Commit", shown)):
        assert re.search(rf"<dt>{label}</dt>\s*<dd><bdi[^>]*>{value}<", card)
    assert f'href="{pull["html_url"]}"' in card
    one.approve(action)
    pushed = gitea.add_files(repository, {"unseen.txt": b"unseen\n"}, owner, branch="feature")
    eventually(lambda: gitea.api("GET", f"{pulls}/1")["head"]["sha"] == pushed)
    two.approve(action)
    assert outcome(session.wait(action)) == ("denied", "stale_revision")
    assert re.search(f"What differs: Commit.*Was.*{shown}.*Now.*{pushed}", looked_up(action), re.DOTALL)
    assert not gitea.api("GET", f"{pulls}/1")["merged"]

    run_once_gitea_has_checked(session, [one, two], merge, arguments | {"index": 2})
    assert gitea.api("GET", f"{pulls}/2")["merged"]
