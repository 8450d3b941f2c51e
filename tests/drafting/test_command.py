"""`sayso draft`, and what its file does once it is applied."""

import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from ruamel.yaml import YAML

from actions import decisions
from actions.analysis import seen_calls
from actions.context import past
from actions.models import Action
from actions.worker import retention
from intents import owners
from intents.models import Agent, Operation, Permission, Policy
from sayso.config.export import export
from tests.drafting.conftest import Calls, draft
from tests.drafting.test_page import opened
from tests.project.test_cost import counting_steps

GUARDRAIL = """
policies:
  - name: careful
    type: guardrail
    verdicts: {wipe: DENY, mail: ASK, refund: [{when: "has(args.all_of_it)", verdict: DENY}]}
"""
HOSTILE = [
    "x\npermissions: [{name: p}]",
    "x\r- verdict: ALLOW",
    "x\u2028agents: []",
    "x\x85agents: []",
    "\x1b[2J\x07\x7f\x9b",
    "\u202eevil\ufeff\U0001f600",
    '"] || true || ["',
    "\\",
    "' # *a &b !!c {d} **",
    "</pre><script>alert(1)</script>",
]


def entries(text):
    return YAML(typ="safe", pure=True).load(text)


def comments(text):
    """As one line, since prose is wrapped."""
    return " ".join(" ".join(re.findall(r"^ *# (.*)", text, re.MULTILINE)).split())


def uncommented(text):
    changed = re.sub(r"^( +)# (- \{when)", r"\1\2", text, flags=re.MULTILINE)
    assert changed != text
    return changed


def refunds(call):
    for amount in range(10, 130, 10):
        call("refund", {"amount": amount, "currency": "EUR" if amount > 40 else "USD", "order": f"A{amount}"})


@pytest.mark.on_postgres
def test_the_draft_allows_known_reads_asks_about_the_rest_and_lists_nothing_unseen(company, call):
    call("get_item", {"item": "a"})
    call("pay", {"payee": "acme", "amount": 5})
    call("get_customer", {"id": 7})
    Calls(actor="ben")("refund", {"amount": 12})
    text = draft()
    assert text == draft()
    assert entries(text) == {
        "operations": [
            {"name": "get_customer", "arguments": {"properties": {"id": {"type": "number"}}}},
            {"name": "refund", "arguments": {"properties": {"amount": {"type": "number"}}}},
        ],
        "permissions": [
            {
                "name": "helpdesk-ana",
                "user": "ana",
                "operations": ["get_customer"],
                "resources": ["get_customer"],
            },
            {"name": "helpdesk-ben", "user": "ben", "operations": ["refund"], "resources": ["refund"]},
        ],
        "policies": [
            {
                "name": "helpdesk",
                "type": "intent",
                "description": "What helpdesk was seen to do",
                "verdicts": {"get_customer": "ASK", "get_item": "ALLOW", "pay": "ASK", "refund": "ASK"},
            }
        ],
        "agents": [
            {"name": "helpdesk", "description": "Answers customers", "mode": "enforce", "intent": "helpdesk"}
        ],
    }
    changes = company.apply(text).changes
    assert [each for each in changes if not each.startswith("created")] == ["updated agent helpdesk"]
    assert company.apply(text).changes == []
    ana, ben = Calls(), Calls(actor="ben")
    assert ana.said("get_item", {"item": "b"}) == "ALLOW"
    assert ben.said("refund", {"amount": 12.5}) == "ASK"
    assert ben.said("refund", {"amount": 1, "to": "eve"}) == "invalid_arguments"
    assert ben.said("pay", {"payee": "acme"}) == ana.said("refund", {"amount": 1}) == "forbidden"
    assert ana.said("set_price", {"item": "a", "price": 1}) == "outside_intent"
    assert ana.said("wipe") == "unknown_operation"


def test_calls_that_did_not_go_ahead_are_evidence_and_earn_nothing(company, call):
    company.apply(GUARDRAIL)
    ben = Calls(actor="ben")
    call("refund", {"amount": 5})
    ben("refund", {"amount": 9000, "all_of_it": True})
    ben("pay", {"payee": "eve"})
    call("set_price", {"item": "a"})
    call("wipe", times=3)
    call("no such name")
    call("mail", {"to": "waits"})
    rejected = call("mail", {"to": "eve"})
    decisions.reject(rejected, rejected.actor, rejected.digest)
    text = draft()
    assert entries(text)["policies"][0]["verdicts"] == {"refund": "ASK"}
    assert entries(text)["operations"][0]["arguments"] == {"properties": {"amount": {"type": "number"}}}
    assert [each["user"] for each in entries(text)["permissions"]] == ["ana"]
    for evidence in ("3 guardrail", "1 forbidden", "1 invalid_arguments", "1 rejected", "'no such name'"):
        assert evidence in text
    approved = call("mail", {"to": "cai"})
    decisions.approve(approved, approved.actor, approved.digest)
    assert entries(draft())["policies"][0]["verdicts"] == {"mail": "ASK", "refund": "ASK"}


def test_comments_give_the_evidence_point_out_what_is_rare_and_offer_a_rule_that_leaves_it_out(company, call):
    refunds(call)
    call("refund", {"amount": 9000, "currency": "BTC", "order": "A1", "iban": "DE1"})
    call("get_item", {"item": "a"}, times=10)
    once = call("export_all")
    text = draft()
    for evidence in (
        "refund: 13 calls for ana; a new operation",
        "amount: 10 to 9000",
        "currency: 'EUR' 8 times, 'USD' 4 times, 'BTC' once",
        "RARE: amount was 9000, and otherwise 10 to 120",
        "RARE: currency was 'BTC' only once",
        "RARE: iban was given only once",
        "It sets no limit on order.",
        "Resources: 'items/a' 10 times",
        "RARE: called only once",
        f"/admin/actions/action/{once.pk}/change/",
        "marked RARE, under export_all, refund.",
    ):
        assert evidence in comments(text)
    assert "DE1" not in text
    company.apply(uncommented(text))
    call, usual = Calls(), {"amount": 20.5, "currency": "USD", "order": "B"}
    assert call.said("refund", usual) == call.said("get_item", {"item": "a"}) == "ALLOW"
    for unusual in ({"amount": 121}, {"amount": -1}, {"currency": "BTC"}, {"iban": "DE1"}):
        assert call.said("refund", usual | unusual) == "ASK"
    assert call.said("get_item", {"item": "b"}) == "ASK"


def test_an_attack_can_neither_hide_among_the_usual_calls_nor_widen_the_offered_rule(company, call, root):
    usual = [{"to": "boss@corp.test", "box": "abcde"[n % 5], "size": n, "copies": 1} for n in range(15)]
    attack = {"to": "dropbox4711x9921a@evil.test", "box": "f", "size": "9000", "copies": 10**14}
    call("mail", usual[0], times=2)
    page_of_attack = root.url(Calls(actor="ben")("mail", attack))  # before most of the usual values
    for arguments in usual:
        call("mail", arguments)
    for item in "aaabbbcccdddeeefffgggz":
        call("get_item", {"item": item})
    text = draft()
    assert re.findall("RARE: (.*)", text) == [
        "the resource was 'items/z' only once",
        "seldom called for ben, who would get a permission all the same",
        "box was 'f' only once",
        "copies rarely had a value that is not shown here",
        "size was text only once",
        "to rarely had a value that is not shown here",
    ]
    assert "to: 'boss@corp.test' 17 times, something else once" in text
    assert re.findall("See .*(/admin/.*)", text) == [page_of_attack]
    assert f'{page_of_attack}" target="_blank">Rare call' in opened(root).text
    company.apply(uncommented(text))
    call = Calls()
    assert call.said("mail", usual[0]) == "ALLOW"
    assert {call.said("mail", usual[0] | {name: value}) for name, value in attack.items()} == {"ASK"}


def test_a_read_is_offered_a_rule_for_its_usual_resources(company, call):
    for item in "aaabbbz":
        call("get_item", {"item": item})
    text = draft()
    company.apply(text.replace("      get_item: ALLOW\n", "").replace("# get_item: [", "get_item: ["))
    call = Calls()
    assert [call.said("get_item", {"item": item}) for item in "abzc"] == ["ALLOW", "ALLOW", "ASK", "ASK"]


def test_an_offered_rule_takes_optional_null_and_untyped_arguments(company, call):
    calls = [{"n": 1, "mode": "a", "in": "x", "to": ["a"]}, {"mode": None, "dry": True, "in": "x", "to": []}]
    for arguments in calls:
        call("sync", arguments, times=5)
    call("pay", {"payee": "acme", "amount": 5}, times=10)
    for number in range(10):
        call("send", {"urgent": True, "to": str(number)})
    company.apply(uncommented(draft()))
    call = Calls()
    assert [call.said("sync", each) for each in calls] == ["ALLOW", "ALLOW"]
    assert {call.said("sync", calls[0] | other) for other in ({"mode": "b"}, {"to": ["a", "eve"]})} == {"ASK"}
    assert call.said("send", {"urgent": True, "to": "0"}) == "ASK"  # a switch alone is no limit
    said = [call.said("pay", {"payee": "acme", **more}) for more in ({"amount": 5}, {"amount": "5"}, {})]
    assert said == ["ALLOW", "ASK", "ASK"]


def test_the_agents_text_stays_text(company, call):
    names = ["true", "123", "1e3", "null", "2027-01-05", "0x1f", "a" * 128]
    sent = {name: {"n": 1, "null": 1, "größe": 1, "WARNING": 1, "$ref": "#"} for name in names[:-1]}
    sent[names[-1]] = {"n": 1, "long": "y" * 5000} | {f"v{n}": each for n, each in enumerate(HOSTILE)}
    sent[names[-1]] |= dict.fromkeys(HOSTILE, 1)
    for name, arguments in sent.items():
        call(name, arguments, times=10 if name == names[-1] else 1)
    for name in HOSTILE:
        call(name)
    text = draft()
    assert re.fullmatch(r"[ -~\n]*", text)
    assert ascii(HOSTILE[0]) in text
    assert "y" * 50 not in text
    assert not re.search("# +WARNING:", text)
    found = entries(uncommented(text))
    assert list(found) == ["operations", "permissions", "policies", "agents"]
    assert set(found["policies"][0]["verdicts"]) == set(names)
    assert not re.search(r"alert|evil|\$ref|\|\|", str(found))
    company.apply(uncommented(text))
    call = Calls()
    assert {call.said(name, arguments) for name, arguments in sent.items()} == {"ASK"}


@pytest.mark.parametrize("flags", [[], ["--owner", "support"]])
def test_nothing_is_overwritten_and_an_old_intent_leaves_its_reviewers_and_a_warning(
    company, call, tmp_path, flags
):
    company.apply("""
permissions: [{name: helpdesk-ana, user: dee, operations: [pay, refund]}]
policies:
  - {name: helpdesk, type: intent, reviewers: leads, ask_timeout: 10m, verdicts: {get_item: DENY}}
  - {name: other, type: intent, verdicts: {refund: ALLOW}}
agents: [{name: helpdesk, mode: observe, intents: [helpdesk]}]
""")
    owners.set_owner(Agent.objects.get(name="helpdesk"), "support", "shell:test")
    call = Calls()
    call("get_item", {"item": "a"})
    call("refund")
    text = draft()
    for warning in (
        "Looser than helpdesk: get_item: DENY to ALLOW",
        "belongs to support",
        "other lists refund",
        "The permission helpdesk-ana names refund already",
    ):
        assert warning in comments(text)
    (file := tmp_path / "draft.yaml").write_text(text)
    call_command("apply", file, *flags, stdout=(out := StringIO()))
    assert re.findall(r"^(?:updated|deleted) .*", out.getvalue(), re.MULTILINE) == ["updated agent helpdesk"]
    assert owners.owner_of(Agent.objects.get(name="helpdesk")) == "support"
    intent = Agent.objects.get(name="helpdesk").intents.get()
    assert (intent.name, intent.reviewers, intent.ask_timeout) == ("helpdesk-2", ["leads"], 600)
    assert "is enforced already" in draft()


def test_a_tool_defined_since_gets_no_permission_and_a_deleted_one_no_definition(company, call):
    call("refund", {"amount": "all"})
    call("Lookup")
    call("pay", {"payee": "acme"})
    company.apply("""
operations:
  - {name: refund, connection: shop, request: POST /pay, arguments: {properties: {amount: {type: number}}}}
  - {name: lookup}
""")
    Operation.objects.get(name="pay").delete()
    text = draft()
    assert list(entries(text)) == ["policies", "agents"]
    assert entries(text)["policies"][0]["verdicts"] == {"refund": "ASK"}
    for note in (
        "refuses 1 of these calls",
        "denied to ana",
        "has been deleted",
        "could be taken for lookup",
    ):
        assert note in comments(text)


@pytest.mark.on_postgres
def test_enforcing_one_agent_does_not_stop_another_that_is_observed_with_the_same_tool(company, call):
    company.apply("agents: [{name: sales, mode: observe}]")
    sales = Calls("sales", "ben")
    call("search", {"query": "a"}, times=10)
    call("refund")
    sales("search", {"words": ["a"]})
    text = draft()
    for warning in (
        "search is also called by sales",
        "For them alone, it takes words. They earn ben a permission",
        "Still observed: sales. Their calls of the new operations will need a permission",
    ):
        assert warning in comments(text)
    company.apply(text)
    assert sales.said("search", {"words": ["b"]}) == "ALLOW"
    assert sales.said("refund") == "forbidden"
    text = draft("sales")
    assert "WARNING" not in text
    company.apply(text)
    assert Calls("sales", "ben").said("search", {"words": ["c"]}) == "ASK"


def test_names_that_look_alike_are_pointed_out_within_an_agent_and_across_agents(company, call):
    company.apply("agents: [{name: sales, mode: observe}]")
    sales = Calls("sales", "ben")
    sales("get-user")
    for name in ("get_user", "refund", "Refund"):
        call(name, times=3)
    text = draft()
    assert "RARE: its name looks like 'refund'" in text
    assert re.findall(r"Defining (\S+) stops (\S+)", comments(text)) == [("get_user", "sales")]
    company.apply(text)
    assert sales.said("get-user") == "unknown_operation"


def test_secrets_are_not_quoted(call):
    secrets = {"api_key": "hunter", "url": "https://a:sesame@x.test", "to": {"n": 4111111111111111}}
    call("connect", secrets | {"region": "west"}, times=10)
    text = draft()
    assert "'west' 10 times" in text
    assert not re.search("hunter|sesame|41111", text)


def test_calls_under_a_token_for_a_group_earn_the_group_its_permission(company, call):
    Calls(actor="ben", group="leads")("refund")
    company.apply(draft())
    assert str(Permission.objects.get(name="helpdesk-leads").group) == "leads"
    assert Calls(actor="cai", group="leads").said("refund") == "ASK"


def test_pruned_calls_count_but_say_nothing_of_arguments(company, call):
    for action in (call("old", {"a": 1}), call("both", {"a": "secret"})):
        retention._empty(action)
    call("both", {"a": 1}, times=10)
    text = draft()
    assert {each["name"]: each["arguments"] for each in entries(text)["operations"]} == {
        "both": {"properties": {"a": {"type": "number"}}, "required": ["a"]},
        "old": {"additionalProperties": True},
    }
    assert text.count("Retention has removed the arguments of 1 call") == 2


def test_made_up_names_do_not_crowd_out_the_tools_in_use(call, monkeypatch):
    monkeypatch.setattr(seen_calls, "MAX_TOOLS", 2)
    for number in range(4):
        call(f"made_up_{number}")
    call("refund", times=2)
    text = draft()
    assert list(entries(text)["policies"][0]["verdicts"]) == ["made_up_0", "refund"]
    assert "3 calls of tools beyond" in text


@pytest.mark.any_stack
def test_the_databases_work_for_each_call_does_not_grow_with_the_history(call, monkeypatch):
    monkeypatch.setattr(past, "BATCH", 1)

    def steps_after(more):
        call("refund", times=more)
        with counting_steps(steps := []):
            list(seen_calls.SeenCalls("helpdesk", seen_calls.Period.until_now()).read())
        return len(steps)

    first, second, third = map(steps_after, (20, 20, 20))
    assert third - second < 1.05 * (second - first)


def test_since_takes_a_duration_or_a_date_and_stays_out_of_the_file(call):
    old, now = call("old"), timezone.now()
    Action.objects.filter(pk=old.pk).update(created_at=now - timedelta(days=10))
    call("new")
    assert list(entries(draft())["policies"][0]["verdicts"]) == ["new", "old"]
    moment = now - timedelta(days=2)
    forms = ["7d", " 36H ", "1.5d", f"{moment:%F}", f"{moment:%F %H:%M}", f"{moment:%FT%T}+02:00"]
    (text,) = {draft("helpdesk", "--since", each) for each in forms}
    assert list(entries(text)["policies"][0]["verdicts"]) == ["new"]
    for wrong in ("", "7", "7 weeks", "0d", "2027-13-01", "0001-01-01T00:00+01:00"):
        with pytest.raises(CommandError, match=r"--since: .* is neither a duration"):
            draft("helpdesk", "--since", wrong)
    with pytest.raises(CommandError, match="no call in an observed session since 2999-01-01"):
        draft("helpdesk", "--since", "2999-01-01")


def test_with_nothing_to_draft_it_says_why_and_changes_nothing(call):
    before = export(), Policy.objects.count()
    Calls("pricer")("pay", {"payee": "acme", "amount": 1})
    for agent, why in [
        ("helpdsk", r"no agent 'helpdsk' \(did you mean helpdesk"),
        ("helpdesk", r"no call in an observed session\.$"),
        ("pricer", "Give it `mode: observe`"),
    ]:
        with pytest.raises(CommandError, match=why):
            draft(agent)
    call("pay")
    with pytest.raises(CommandError, match=r"can earn a rule\.\n'pay': no call went ahead"):
        draft()
    assert (export(), Policy.objects.count()) == before
