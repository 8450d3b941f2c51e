"""Follows docs/openapi.md against a real Gitea."""

import re
from io import StringIO

import httpx
from django.contrib.auth.models import User
from django.core.management import call_command

from intents.models import Operation
from tests.harness.gateway import outcome
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually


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
        eventually(lambda: gitea.api("GET", f"{pulls}/1")["mergeable"])
        action = session.submit(operation, {**where, "index": 1, **arguments})
        me.approve(action)
        ended = session.wait(action)
        assert ended["state"] == "succeeded", ended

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
