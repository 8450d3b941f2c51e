"""What several of these tests set up."""

from django.contrib.auth.models import Permission, User

from tests.harness.target import DROP

TWO_LEADS = """
policies:
  - {name: pricing, type: intent, reviewers: leads, quorum: 2, verdicts: {set_price: ASK}}
"""


def price(agent, item="tea", **arguments):
    return agent.submit("set_price", {"item": item, "price": 4, **arguments})


def patch(gateway, remote, text):
    agent = gateway.session("patcher")
    arguments = {"patch": text, "message": "Fix it"}
    action = agent.submit("propose_patch", arguments, resource="repo", baseRevision=remote.revision())
    return agent.reaches(action, "validated")


def unknown(gateway, shop, agent):
    shop.replies.append(DROP)
    action = price(agent, "mate")
    gateway.person("ben").approve(action)
    return agent.reaches(action, "unknown")


def grant(name, codename):
    User.objects.get(username=name).user_permissions.add(Permission.objects.get(codename=codename))


def id_of(action):
    return action["reviewUrl"].rpartition("/")[2]


def card_of(page, action):
    return page.locator(f"#card-{id_of(action)}")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def state_of(card):
    return card.locator("header .badge")
