import json
import re

import pytest

from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]


def judged(session, action):
    return eventually(lambda: (now := session.get(action))["state"] != "proposed" and now)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_gives_the_verdicts_in_its_table(bare_gateway, shop, recipe):
    config = re.search(r"```yaml\n(.*?)```", recipe, re.DOTALL)[1].replace(
        "https://desk.example.com", shop.url
    )
    rows = re.findall(r"^\| `(\w+) (.*)` \| (\w+) \|$", recipe, re.MULTILINE)
    assert len(rows) == recipe.count("\n| `") > 0
    if answer := re.search(r"answers `(.*)`", recipe):
        shop.default = (200, json.loads(answer[1]))
    if known := dict(re.findall(r"^\| GET `(.*)` \| `(.*)` \|$", recipe, re.MULTILINE)):
        replies = {path: (200, json.loads(body)) for path, body in known.items()}
        shop.default = lambda asked: replies.get(asked.path.partition("?")[0], (404, {}))
    intent = re.search(r"name: (\S+)\n +type: intent", config)[1]
    bare_gateway.apply(
        f"{config}users: [{{name: ana}}]\nagents: [{{name: bot, intent: {intent}}}]\n"
        f"permissions: [{{name: all, user: ana, operations: {[row[0] for row in rows]}}}]"
    )
    session = bare_gateway.session("bot")
    for operation, arguments, verdict in rows:
        action = session.submit(operation, json.loads(arguments.replace("\\|", "|")))
        if action["state"] == "proposed":  # its verdict waits for its facts
            action = judged(session, action)
        assert action["verdict"] == verdict, (arguments, action["reason"])
        if verdict == "ALLOW":
            session.wait(action)
            session.call(action, "claim", claimId="c" * 32)
