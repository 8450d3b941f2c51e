import json
import re

import pytest

from tests.harness.processes import ROOT

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_gives_the_verdicts_in_its_table(bare_gateway, shop, recipe):
    config = re.search(r"```yaml\n(.*?)```", recipe, re.DOTALL)[1].replace(
        "https://desk.example.com", shop.url
    )
    rows = re.findall(r"^\| `(\w+) (.*)` \| (\w+) \|$", recipe, re.MULTILINE)
    assert len(rows) == recipe.count("\n| `") > 0
    if answer := re.search(r"answers `(.*)`", recipe):
        shop.default = (200, json.loads(answer[1]))
    intent = re.search(r"name: (\S+)\n +type: intent", config)[1]
    bare_gateway.apply(
        f"{config}users: [{{name: ana}}]\nagents: [{{name: bot, intent: {intent}}}]\n"
        f"permissions: [{{name: all, user: ana, operations: {[row[0] for row in rows]}}}]"
    )
    session = bare_gateway.session("bot")
    for operation, arguments, verdict in rows:
        action = session.submit(operation, json.loads(arguments.replace("\\|", "|")))
        assert action["verdict"] == verdict, (arguments, action["reason"])
        if verdict == "ALLOW":
            session.wait(action)
            session.call(action, "claim", claimId="c" * 32)
