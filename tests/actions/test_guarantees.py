"""The promises of docs/guarantees.md, through a running server."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness.gateway import outcome

PRICE = {"item": "tea", "price": 4}
PATCH = {
    "patch": "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n",
    "message": "Use a digit",
}


def test_an_approved_patch_is_committed(gateway, remote):
    agent = gateway.session("patcher")
    read = agent.run("read_file", {}, resource="repo/a.txt")
    action = agent.submit("propose_patch", PATCH, resource="repo", baseRevision=read["result"]["revision"])
    gateway.person("ben").approve(agent.reaches(action, "validated"))
    assert outcome(agent.wait(action)) == ("succeeded", "done")


def test_twenty_clients_submit_one_action_and_it_runs_once(gateway, shop):
    agent = gateway.session()
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: agent.post("set_price", PRICE, actionId="same"), range(20)))
    assert sorted(reply.status_code for reply in replies) == [200] * 19 + [201]
    (card,) = gateway.person("ben").cards()
    gateway.person("ben").approve(card)
    assert agent.wait(card)["result"] == {"status": 200, "body": {"ok": True}, "revision": None}
    assert len(shop.received) == 1
