import pytest

from intents.engine.definitions import OperationDefinition
from intents.engine.policy import read_policy
from intents.engine.policy_checks import policy_mistakes

pytestmark = pytest.mark.any_stack

CUSTOMER = {"properties": {"email": {"type": "string"}}, "additionalProperties": False}
REFUND = {
    "$defs": {"Customer": CUSTOMER, "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}, {"type": "null"}]}},
    "properties": {
        "amount": {"type": "number"},
        "order": {"type": "string"},
        "urgent": {"type": "boolean"},
        "stage": {"type": "string", "enum": ["production", "staging"]},
        "either": {"type": ["string", "integer"]},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "customer": {"$ref": "#/$defs/Customer"},
        "loop": {"$ref": "#/$defs/Loop"},
        "lines": {"type": "array", "items": CUSTOMER},
        "extra": {"type": "object", "properties": {"a": {"type": "string"}}},
        "odd-name": {"type": "number"},
    },
}
OPERATIONS = [
    {"name": "refund", "tags": ["money"], "arguments": REFUND},
    {"name": "wire", "tags": ["money"], "arguments": {"allOf": [{"properties": {"iban": {}}}]}},
    {"name": "anything", "arguments": {"additionalProperties": True}},
]


def mistakes(key="refund", kind="intent", **rule):
    verdicts = {"later": "DENY", key: [{**rule, "verdict": "DENY"}]}
    params = {"properties": {"team": {"type": "string"}}}
    policy = read_policy({"name": "job", "type": kind, "verdicts": verdicts, "params": params}, 1)
    return list(policy_mistakes(policy, [OperationDefinition.from_entry(each) for each in OPERATIONS]))


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("session.counts.refnud < 1", "no operation refnud (did you mean refund?)"),
        ("session.counts['Refund'] < 1", "did you mean refund?"),
        ("session.count.refund < 1", "session has no count (did you mean counts?)"),
        ("session.params.taem == 'a'", "session.params has no taem (did you mean team?)"),
        ("session.params.team == 1", "is text, but is compared with a number"),
        ("session.counts.refund == '1'", "is a number, but is compared with text"),
        ("session.totals.euros <= '100'", "is a number, but is compared with text"),
        ("actor.totals.euros.last_24h <= '100'", "is a number, but is compared with text"),
        ("'amout' in args", "did you mean amount?"),
        ("true && !('refnud' in session.counts)", "did you mean refund?"),
        ("args.amout <= 50", "args has no amout (did you mean amount?)"),
        ("has(args.amout) && true", "did you mean amount?"),
        ("args['amout'] <= 50", "did you mean amount?"),
        ("args.zzz == 1", "known: amount, customer"),
        ("args.customer.emial == 'a'", "args.customer has no emial (did you mean email?)"),
        ("args.lines[0].emial == 'a'", "did you mean email?"),
        ("args.amount.value > 1", "args.amount has no value"),
        ('args.amount <= "50"', "args.amount is a number, but is compared with text"),
        ("true && '50' >= args.amount", "compared with text"),
        ("args['odd-name'] != '1'", "compared with text"),
        ("args.limit == '1'", "args.limit is a number"),
        ("args.order == 17", "args.order is text, but is compared with a number"),
        ("args.order in ['a', 17]", "compared with a number"),
        ("args.urgent == 'true'", "is true or false, but is compared with text"),
        ("args.amount in lists.vip", "is used as text"),
        ("args.amount.startsWith('1')", "is used as text"),
        ("shell(args.amount).read_only", "is used as text"),
        ("domain(args.lines, '') == 'a'", "is used as text"),
        ("args.lines.inside('a')", "is used as text"),
        ("shell(string(args.order)).readonly", "shell() has no readonly (did you mean read_only?)"),
        ("path(args.order).inside(['a', 'docs/**'])", "'docs/**' is none"),
        ("args.order.inside('~/a')", "takes a folder"),
        ("args.order.resembles('**.env')", "must be a whole segment"),
        ("host(args.lines) == 'a'", "is used as text"),
        ("args.stage == 'Production'", "never 'Production' (did you mean production?)"),
        ("args.order == 'FRAUD\u200b'", "U+200B"),
    ],
)
def test_a_condition_that_cannot_work_is_found(when, cause):
    (mistake,) = mistakes(when=when)
    assert mistake.certain
    assert mistake.text.startswith("refund: rule 1: when: ")
    assert cause in mistake.text


@pytest.mark.parametrize(
    "when",
    [
        "session.counts.refund < 1 && session.counts.later < 1 && session.counts[operation] < 1",
        "args.amount <= 50 && args.amount > -0.5 && args.order in ['a', 'b'] && args.urgent == true",
        "args.either == 1 || args.either == '1' || args.limit == null || args.loop.x == 1",
        "size(args.order) > 3 && args.order.size() == 4 && string(args.amount) == '50'",
        "int(args.order) == 17 && 'x' + args.order == 'xy' && args.amount == '5'.size()",
        "'amount' in args && actor == 'ana' && actor.totals.euros.last_24h < 5",
        "args.order == 'args.amout' // args.amout",
        "args.extra.unlisted == 1 && args.lines.all(line, line.email != '')",
        "args.lines.all(args, args.email != '')",
        "(args.urgent ? args.order : 'a') == 'b' && args.amount > 1 == true",
        "session.labels.private && session.totals.euros < 5 && session.agent == 'bot'",
        "args.stage != 'staging' && args.order.contains('''a\nb''')",
    ],
)
def test_a_sound_condition_is_left_alone(when):
    assert mistakes(when=when) == []


def test_a_condition_on_what_is_open_or_not_defined_yet_is_left_alone():
    assert (
        mistakes("anything", when="args.amout <= '50'") == mistakes("later", when="args.amout <= '50'") == []
    )


def test_under_a_tag_an_argument_needs_to_be_on_only_one_of_its_operations():
    assert mistakes("tag:money", when="args.iban != '' || args.amount > 5") == []
    assert mistakes("tag:money", when="has(args.recipient) && args.recipient == 'x'") == []
    (guarded,) = mistakes("tag:money", when="has(args.ibna)")
    assert "did you mean iban?" in guarded.text
    assert not guarded.certain
    assert mistakes("tag:money", when="args.ibna != ''")[0].certain


@pytest.mark.parametrize("when", ["operation == 'refunds'", "args.stage == 'test'"])
def test_a_value_that_may_come_later_is_only_doubted(when):
    assert [mistake.certain for mistake in mistakes(when=when)] == [False]


@pytest.mark.parametrize(
    "pattern",
    [
        "docs/My Documents/**",
        "**/* copy.txt",
        "app/[id]/page.tsx",
        "people/cn=ana,dc=example",
        "prices/1,000",
        "o'brien/students'",
        "users/auth0|123",
        "\u0645\u06cc\u200c\u0631\u0648\u0645/**",
        "templates/{{name}}/**",
    ],
)
def test_an_ordinary_glob_is_left_alone(pattern):
    assert mistakes(resources=pattern) == []


@pytest.mark.parametrize(
    "pattern", ["repo/.env repo/*.pem", "a/x;b/y", "a/x|b/y", "prod-?/**", "*.[ch]", "prod\u2013db/**"]
)
def test_a_glob_that_may_be_meant_is_only_doubted(pattern):
    assert [mistake.certain for mistake in mistakes(resources=pattern)] == [False]
