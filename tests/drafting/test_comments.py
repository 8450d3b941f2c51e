"""The comments of a draft: the evidence, what is rare, and the rules that they offer."""

import re

from actions.worker import retention
from tests.drafting.conftest import Calls, comments, draft, entries
from tests.drafting.test_page import opened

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


def uncommented(text):
    changed = re.sub(r"^( +)# (- \{when)", r"\1\2", text, flags=re.MULTILINE)
    assert changed != text
    return changed


def refunds(call):
    for amount in range(10, 130, 10):
        call("refund", {"amount": amount, "currency": "EUR" if amount > 40 else "USD", "order": f"A{amount}"})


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


def test_it_says_when_a_tool_has_too_few_calls_to_tell_what_is_rare(call):
    call("mail", {"to": "team"}, times=9)
    assert "With under 10 calls" in draft()
    call("mail", {"to": "team"})
    assert "With under 10 calls" not in draft()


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


def test_secrets_are_not_quoted(call):
    secrets = {"api_key": "hunter", "url": "https://a:sesame@x.test", "to": {"n": 4111111111111111}}
    call("connect", secrets | {"region": "west"}, times=10)
    text = draft()
    assert "'west' 10 times" in text
    assert not re.search("hunter|sesame|41111", text)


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
