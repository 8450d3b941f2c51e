import pytest
from hypothesis import given
from hypothesis import strategies as st

from intents.engine.decide import Authority, Call, decide
from intents.engine.globs import Globs
from intents.engine.policy import HeldPermission, Review, read_policy

pytestmark = pytest.mark.any_stack

EVERYTHING = [HeldPermission("all", frozenset({"send", "read"}), Globs(["**"]))]
STRICTNESS = ["ALLOW", "ASK", "DENY"].index


def intent(verdicts, version=1, **fields):
    return read_policy({"name": "job", "type": "intent", "verdicts": verdicts, **fields}, version)


def guardrail(verdicts, name="rail", **fields):
    return read_policy({"name": name, "type": "guardrail", "verdicts": verdicts, **fields}, 1)


def rule_on(policy, *guardrails, on="a/b", args=None, permissions=EVERYTHING, **call):
    resources = (on,) if isinstance(on, str) else on
    return decide(
        Call("send", resources, args or {}, "ana", **call), Authority(permissions, [policy], guardrails)
    )


def test_the_first_rule_that_matches_counts():
    policy = intent(
        {"send": [{"when": "args.n < 5", "verdict": "ALLOW"}, {"when": "args.n < 50", "verdict": "ASK"}]}
    )
    assert [rule_on(policy, args={"n": n}).verdict for n in (1, 4.5, 10, 100)] == [
        "ALLOW",
        "ALLOW",
        "ASK",
        "DENY",
    ]


def test_an_operation_that_the_intent_does_not_list_is_denied():
    assert rule_on(intent({"read": "ALLOW"})).reason.code == "outside_intent"


@pytest.mark.parametrize("args", [{"amount": "500"}, {}, {"amount": None}, {"amount": [500]}])
def test_a_condition_that_errors_denies(args):
    rules = [{"when": "args.amount > 100", "verdict": "DENY"}]
    assert (
        rule_on(intent({"send": [*rules, {"verdict": "ALLOW"}]}), args=args).reason.code == "condition_error"
    )
    assert (
        rule_on(intent({"send": "ALLOW"}), guardrail({"*": rules}), args=args).reason.code
        == "condition_error"
    )


def test_a_condition_that_gives_a_truthy_string_denies():
    policy = intent({"send": [{"when": "args.ok", "verdict": "ALLOW"}]})
    assert rule_on(policy, args={"ok": "yes"}).reason.code == "condition_error"


@pytest.mark.parametrize(
    "count", ["session.counts.read", "session.counts['a.b-c']", "session.counts[operation]"]
)
def test_a_count_is_zero_when_there_are_none(count):
    assert rule_on(intent({"send": [{"when": f"{count} == 0", "verdict": "ALLOW"}]})).verdict == "ALLOW"


def test_every_reason_is_kept_and_the_first_check_speaks():
    ruling = rule_on(
        intent({"send": "DENY"}), guardrail({"*": "DENY"}), guardrail({"send": "ASK"}, "b"), permissions=[]
    )
    assert [each.code for each in ruling.findings] == [
        "forbidden",
        "outside_intent",
        "guardrail",
        "awaiting_approval",
    ]


def test_every_resource_is_judged_by_itself():
    policy = intent({"send": [{"when": "resource.startsWith('ours/')", "verdict": "ALLOW"}]})
    assert rule_on(policy, on=("ours/a", "ours/b")).verdict == "ALLOW"
    assert rule_on(policy, on=("ours/a", "theirs/b")).verdict == "DENY"


@pytest.mark.parametrize("name", ["x/CAFÉ/k", "x/cafe\u0301/k", "x/\uff43afé/k", "x/café"])
def test_a_restriction_matches_any_spelling_and_an_allowance_only_its_own(name):
    assert (
        rule_on(
            intent({"send": "ALLOW"}),
            guardrail({"*": [{"resources": "**/café/**", "verdict": "DENY"}]}),
            on=name,
        ).verdict
        == "DENY"
    )
    assert (
        rule_on(intent({"send": [{"resources": "**/café/**", "verdict": "ALLOW"}]}), on=name).verdict
        == "DENY"
    )


def test_a_lookalike_name_does_not_turn_a_denial_into_a_card():
    policy = intent({"send": [{"resources": "docs/*", "verdict": "ASK"}]})
    assert [rule_on(policy, on=name).verdict for name in ("docs/a", "DOCS/a")] == ["ASK", "DENY"]


def test_a_name_outranks_a_tag_and_the_strictest_tag_wins():
    tags = {"tag:mail": "ALLOW", "tag:outbound": "ASK"}
    assert rule_on(intent(tags), tags=("mail",)).verdict == "ALLOW"
    assert rule_on(intent(tags), tags=("mail", "outbound")).verdict == "ASK"
    assert rule_on(intent({**tags, "send": "ALLOW"}), tags=("mail", "outbound")).verdict == "ALLOW"


def test_a_guardrails_tags_hold_where_no_rule_of_the_operations_own_matches():
    own = [{"when": "args.n > 100", "verdict": "DENY"}, {"resources": "tmp/*", "verdict": "ASK"}]
    policies = intent({"send": "ALLOW"}), guardrail({"tag:destructive": "DENY", "send": own})
    verdicts = {
        name: rule_on(*policies, on=name, args={"n": 1}, tags=("destructive",)).verdict
        for name in ("a/b", "tmp/b", "TMP/b")
    }
    assert verdicts == {"a/b": "DENY", "tmp/b": "ASK", "TMP/b": "DENY"}


def test_a_permission_can_name_a_tag():
    permissions = [HeldPermission("mail", frozenset({"tag:mail"}), Globs(["**"]))]
    assert rule_on(intent({"send": "ALLOW"}), permissions=permissions, tags=("mail",)).verdict == "ALLOW"
    assert rule_on(intent({"send": "ALLOW"}), permissions=permissions, tags=("chat",)).verdict == "DENY"


def test_a_guardrails_star_holds_beside_its_named_entry():
    assert rule_on(intent({"send": "ALLOW"}), guardrail({"send": "ASK", "*": "DENY"})).verdict == "DENY"


def test_every_rule_that_asks_brings_its_reviewers():
    policy = intent({"send": [{"verdict": "ASK", "reviewers": "legal"}]}, reviewers=["leads"], quorum=2)
    ruling = rule_on(policy, guardrail({"*": "ASK"}), guardrail({"*": "ASK"}, "own", reviewers=["security"]))
    assert ruling.reviews == (
        Review(("leads",), 2, False),
        Review(("legal",), 2, False),
        Review(("security",), 1, False),
    )


def test_a_guardrail_cannot_grant_self_approval_to_the_intents_reviewers():
    ruling = rule_on(
        intent({"send": "ALLOW"}, reviewers=["leads"]), guardrail({"*": "ASK"}, self_approval=True)
    )
    assert ruling.reviews == (Review(("leads",), 1, False),)


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        ("a/*", ["a/b", "a/.b"], ["a", "a/b/c", "ab/c"]),
        ("a/**", ["a/b", "a/.git/c"], ["a", "ab/c"]),
        ("**/.env", [".env", "a/.b/.env"], ["a.env", "a/.env/b"]),
        ("a/**/*.py", ["a/b.py", "a/b/c/d.py"], ["a/bxpy"]),
        ("a/[id]?{x,y}", ["a/[id]?{x,y}"], ["a/iax"]),
    ],
)
def test_globs(pattern, matches, misses):
    assert [name for name in matches + misses if Globs([pattern]).match(name)] == matches


def rules(*verdicts):
    optional = {
        "resources": st.sampled_from(["a/*", "A/*", "**/b", "**", "c"]),
        "when": st.sampled_from(["args.n > 1", "args.n == 0", "args.missing", "resource == 'a/b'"]),
    }
    rule = st.fixed_dictionaries({"verdict": st.sampled_from(verdicts)}, optional=optional)
    return st.lists(rule, min_size=1, max_size=3)


intents = st.builds(lambda each: intent({"send": each}), rules("ALLOW", "ALLOW", "ASK", "DENY"))
rail_verdicts = st.dictionaries(st.sampled_from(["send", "read", "*"]), rules("ASK", "DENY"))
rails = st.lists(rail_verdicts, max_size=3).map(
    lambda all_: [guardrail(v, f"r{n}") for n, v in enumerate(all_)]
)
calls = st.fixed_dictionaries(
    {
        "on": st.lists(st.sampled_from(["a/b", "A/b", "a/c", "c"]), min_size=1, max_size=2).map(tuple),
        "args": st.fixed_dictionaries({"n": st.sampled_from([0, 1, 2.5, "2"])}),
    }
)


@given(intents, rails, rail_verdicts, calls)
def test_adding_a_guardrail_never_loosens(policy, guardrails, added, call):
    before, after = (
        rule_on(policy, *guardrails, **call),
        rule_on(policy, *guardrails, guardrail(added), **call),
    )
    assert STRICTNESS(after.verdict) >= STRICTNESS(before.verdict)
    assert set(after.reviews) >= set(before.reviews)


KEYS = st.sampled_from(["send", "tag:mail", "tag:outbound"])


@given(st.booleans(), st.data(), calls)
def test_adding_a_deny_rule_never_loosens(to_guardrail, data, call):
    def verdict(verdicts):
        policies = [intent({"send": "ALLOW"}), guardrail(verdicts)] if to_guardrail else [intent(verdicts)]
        return rule_on(*policies, tags=("mail", "outbound"), **call).verdict

    words = ("ASK", "DENY") if to_guardrail else ("ALLOW", "ASK", "DENY")
    before = data.draw(st.dictionaries(KEYS, rules(*words), min_size=1))
    key, added = data.draw(KEYS), data.draw(rules("DENY"))[0]
    entry = list(before.get(key, []))
    entry.insert(data.draw(st.integers(0, len(entry))), added)
    assert STRICTNESS(verdict({**before, key: entry})) >= STRICTNESS(verdict(before))


@given(intents, rails, calls, st.randoms())
def test_the_order_of_guardrails_never_matters(policy, guardrails, call, random):
    shuffled = random.sample(guardrails, len(guardrails))
    assert rule_on(policy, *shuffled, **call) == rule_on(policy, *guardrails, **call)


@given(intents, rails, calls)
def test_nothing_passes_without_a_permission(policy, guardrails, call):
    near_misses = [
        HeldPermission("a", frozenset({"read"}), Globs(["**"])),
        HeldPermission("b", frozenset({"send"}), Globs(["z/**"])),
    ]
    ruling = rule_on(policy, *guardrails, permissions=near_misses, **call)
    assert (ruling.verdict, ruling.reason.code) == ("DENY", "forbidden")


@given(intents, rails, calls, st.sampled_from([EVERYTHING, []]))
def test_observing_takes_away_the_intents_say_and_nothing_else(policy, guardrails, call, permissions):
    sent = Call("send", call["on"], call["args"], "ana")
    observed = decide(sent, Authority(permissions, [policy], guardrails, observed=True))
    unrestricted = rule_on(intent({"send": "ALLOW"}), *guardrails, permissions=permissions, **call)
    assert (observed.verdict, observed.reviews) == (unrestricted.verdict, unrestricted.reviews)
    assert observed.intent_verdict == rule_on(policy, **call).verdict


@given(intents, calls)
def test_several_resources_get_the_strictest_of_their_verdicts(policy, call):
    alone = [rule_on(policy, on=resource, args=call["args"]).verdict for resource in call["on"]]
    assert rule_on(policy, **call).verdict == max(alone, key=STRICTNESS)


WHENS = ["args.n == 1", "args.n > 5 // large", "args.gone", "args.n", "size(session.counts) > 1", "false"]
WHENS += ["session.counts.other > 0", "session.labels.private", "resource == 'a/c'", None]
RULE = st.fixed_dictionaries(
    {"when": st.sampled_from(["false"] * 9 + WHENS), "verdict": st.sampled_from(["ALLOW", "ASK", "DENY"])},
    optional={"resources": st.sampled_from(["a/*", "A/*", "b/*"])},
).map(lambda rule: {key: value for key, value in rule.items() if value})


@given(st.lists(RULE, max_size=40), st.integers(0, 6))
def test_rules_whose_condition_is_false_only_move_the_numbers_of_the_rest(rules, n):
    rules = [*rules, {"verdict": "ASK"}]
    longer = [{"when": "args.n < 0", "verdict": "DENY"}] * 3 + rules
    before, after = (rule_on(intent({"send": each}), args={"n": n}).findings for each in (rules, longer))
    assert [(f.verdict, f.code, f.rule + 3) for f in before] == [(f.verdict, f.code, f.rule) for f in after]
