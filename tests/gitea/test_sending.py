"""Operations written by hand, against a real Gitea."""

import json
from base64 import b64decode, b64encode

import httpx
from django.contrib.auth.models import User

from actions import actor_tokens
from intents.models import Connection
from sayso.config.openapi.arguments import FILE

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8


def test_uploading_downloading_paging_and_a_query_in_a_post(gateway, gitea):
    owner = gitea.new_user()
    repository = gitea.new_repository(owner, {"logo.png": PICTURE})

    def operation(name, method, path, send, properties, **keys):
        request, schema = f"{method} /repos/{repository}{path}", {"properties": properties}
        return {
            "name": name,
            "connection": "gitea",
            "request": request,
            "send": send,
            "arguments": schema,
        } | keys

    upload = {"file": {"in": "file", "name": "attachment"}, "name": "query"}
    attach = {"n": {}, "name": {}, "file": FILE}
    operations = [
        operation("open", "POST", "/issues", {"*": "body"}, {"title": {}}),
        operation("list", "GET", "/issues", {"*": "query"}, {"page": {}, "limit": {}}, effect="read"),
        operation("attach", "POST", "/issues/{n}/assets", upload, attach, encoding="multipart"),
        operation("download", "GET", "/raw/{path*}", {"path": "path"}, {"path": {}}, effect="read"),
    ]
    names = [each["name"] for each in operations]
    connection = {"name": "gitea", "type": "http", "url": f"{gitea.url}/api/v1"}
    config = {
        "connections": [connection | {"credential": "per-actor"}],
        "operations": operations,
        "permissions": [{"name": "gitea", "user": "ana", "operations": names}],
        "policies": [{"name": "pricing", "type": "intent", "verdicts": dict.fromkeys(names, "ALLOW")}],
    }
    gateway.apply(json.dumps(config))
    actor_tokens.store(User.objects.get(username="ana"), Connection.objects.get(name="gitea"), owner.token)
    agent = gateway.session()

    def run(name, /, **arguments):
        action = agent.run(name, arguments)
        assert action["state"] == "succeeded", action
        return action["result"]

    for title in "abc":
        run("open", title=title)
    first = run("list", limit=2)
    following = httpx.Response(200, headers=first["headers"]).links["next"]["url"]
    second = run("list", **httpx.URL(following).params)
    assert sorted(each["title"] for each in first["body"] + second["body"]) == ["a", "b", "c"]

    run("attach", n=1, name="renamed.png", file={"filename": "a.png", "base64": b64encode(PICTURE).decode()})
    (asset,) = gitea.api("GET", f"/repos/{repository}/issues/1/assets")
    stored = gitea.client.get(
        asset["browser_download_url"], headers={"Authorization": f"token {owner.token}"}
    )
    assert (asset["name"], stored.content) == ("renamed.png", PICTURE)

    logo = run("download", path="logo.png")
    assert (b64decode(logo["body"]), logo["encoding"], logo["contentType"]) == (
        PICTURE,
        "base64",
        "image/png",
    )
