"""Makes the README's picture of a card. It runs only by name: `pytest tests/screenshot.py`."""

from playwright.sync_api import expect

from tests.harness.processes import ROOT

CONFIG = """
users: [{name: alice, groups: [engineers]}, {name: bob, groups: [engineers]}]
connections: [{name: app, type: git, url: REPOSITORY}]
permissions: [{name: code, group: engineers, operations: [read_file, propose_patch], resources: ["app/**"]}]
policies:
  - name: fix-a-bug
    type: intent
    description: Read the code and propose a patch
    reviewers: engineers
    verdicts: {read_file: ALLOW, propose_patch: ASK}
  - {name: no-secrets, type: guardrail, verdicts: {"*": [{resources: ["**/.env"], verdict: DENY}]}}
agents: [{name: coder, intent: fix-a-bug}]
"""
SOURCE = b"def total(prices, discount):\n    subtotal = sum(prices)\n    return subtotal - discount\n"
PATCH = """--- a/cart.py
+++ b/cart.py
@@ -1,3 +1,3 @@
 def total(prices, discount):
     subtotal = sum(prices)
-    return subtotal - discount
+    return max(subtotal - discount, 0)
"""


def test_take_the_picture(bare_gateway, remote, browse):
    base = remote.commit({"cart.py": SOURCE})
    bare_gateway.apply(CONFIG.replace("REPOSITORY", str(remote.path)))
    agent = bare_gateway.session("coder", "alice", purpose="A large discount makes the total negative")
    agent.run("read_file", {}, resource="app/cart.py")
    agent.run("read_file", {}, resource="app/.env")
    arguments = {"patch": PATCH, "message": "Keep the total from going below zero"}
    action = agent.submit("propose_patch", arguments, resource="app/cart.py", baseRevision=base)
    agent.reaches(action, "validated")
    page = browse("bob", viewport={"width": 860, "height": 1000}, device_scale_factor=1.5, locale="en-GB")
    expect(page.locator("#link")).to_have_text("Live")
    box = page.locator(".card").bounding_box()
    clip = {"x": 0, "y": box["y"] - 14, "width": 860, "height": box["height"] + 28}
    page.screenshot(path=ROOT / "docs/images/card.png", clip=clip)
