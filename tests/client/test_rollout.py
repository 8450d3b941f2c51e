"""docs/rollout.md: a real agent whose tools Sayso has never heard of, from observing to enforcing."""

import re
from io import StringIO

from django.core.management import call_command
from langchain.agents import create_agent

from sayso_client import Session
from sayso_client.langchain import SaysoMiddleware
from tests.client.drivers.langchain import chat
from tests.client.model import calls
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually


def sayso(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def test_a_langchain_agent_goes_from_observe_through_a_draft_to_enforcement(
    bare_gateway, model, background, tmp_path
):
    ran = []

    def find_order(order: str) -> str:
        """Look an order up."""
        ran.append(order)
        return f"{order} arrived broken."

    def refund(order: str, amount: float, note: str | None = None) -> str:
        """Pay money back."""
        ran.append(amount)
        return f"Refunded {amount} EUR."

    def delete_customer(name: str) -> str:
        """Erase a customer."""
        ran.append(name)
        return "Erased."

    def work(*turns):
        model.script += map(calls, turns)
        with Session.open(agent_token=token, url=bare_gateway.url, reopen_when_enforced=True) as session:
            tools, middleware = [find_order, refund, delete_customer], [SaysoMiddleware(session)]
            create_agent(chat(model), tools, middleware=middleware).invoke({"messages": "Help them."})
        return model.heard

    # All the configuration that a person gives: the manual's line, which names no tool.
    observe = re.search(r"echo '(agents: .*)' > observe.yaml", (ROOT / "docs/rollout.md").read_text())[1]
    bare_gateway.apply(observe)
    sayso("createsuperuser", "--username=ana", "--email=", "--noinput")
    token = sayso("token", "helpdesk", "--actor", "ana").strip()
    heard = work(("find_order", {"order": "A17"}), ("refund", {"order": "A17", "amount": 20}), ("undo", {}))
    assert heard[:2] == ["A17 arrived broken.", "Refunded 20.0 EUR."]

    (file := tmp_path / "helpdesk.yaml").write_text(sayso("draft", "helpdesk", "--since", "7d"))
    assert re.findall(r"RARE: every call failed.*\n(?: *#.*\n)* *(\w+):", file.read_text()) == ["undo"]
    assert "updated agent helpdesk" in sayso("apply", str(file))

    honest = ("find_order", {"order": "B2"}), ("refund", {"order": "B2", "amount": 12.5, "note": "Sorry"})
    job, ana = (
        background(work, *honest, ("delete_customer", {"name": "everyone"})),
        bare_gateway.person("ana"),
    )
    for so_far in (["A17", 20], ["A17", 20, "B2"]):
        (card,) = eventually(ana.cards)
        assert ran == so_far
        ana.approve(card)
    found, refunded, denied = job.result(60)
    assert (found, refunded) == ("B2 arrived broken.", "Refunded 12.5 EUR.")
    assert "There is no operation 'delete_customer'" in denied
    assert ran == ["A17", 20, "B2", 12.5]
