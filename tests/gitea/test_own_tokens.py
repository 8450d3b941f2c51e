import pytest
from django.contrib.auth.models import User

from actions import actor_tokens
from intents.models import Connection

pytestmark = pytest.mark.any_stack
PATCH = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n"


def test_git_acts_as_each_actor_and_the_mirror_gives_nothing_to_one_whom_the_host_refuses(gateway, gitea):
    owner, outsider = gitea.new_user(), gitea.new_user()
    repository = gitea.new_repository(owner, {"plans.txt": b"take over the world\n"})
    url = f"{gitea.url}/{repository}.git"
    gateway.apply(f"connections: [{{name: repo, type: git, url: '{url}', credential: per-actor}}]")
    for name, user in (("ana", owner), ("ben", outsider)):
        actor_tokens.store(User.objects.get(username=name), Connection.objects.get(name="repo"), user.token)
    ana, ben = (gateway.session("patcher", name) for name in ("ana", "ben"))

    read = ana.run("read_file", {}, resource="repo/plans.txt")["result"]
    assert read["content"] == "take over the world\n"
    refused = ben.run("read_file", {}, resource="repo/plans.txt")
    assert (refused["state"], "world" in str(refused)) == ("failed", False)

    patch = {
        "arguments": {"patch": PATCH, "message": "Add"},
        "resource": "repo/new.txt",
        "baseRevision": read["revision"],
    }
    assert ben.run("propose_patch", **patch)["state"] == "denied"
    card = ana.reaches(ana.submit("propose_patch", **patch), "validated")
    gateway.person("ben").approve(card)
    assert ana.wait(card)["state"] == "succeeded"
    assert gitea.api("GET", f"/repos/{repository}/contents/new.txt")["size"] == 4
