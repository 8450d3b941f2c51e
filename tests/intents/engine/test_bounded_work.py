"""No call can make its validation or its verdict slow. Without the bounds, several of these never end."""

from typing import Literal

import pytest
from pydantic import BaseModel

from intents import strict_json
from intents.engine import schemas, shell, validation_work
from intents.engine.context import Context
from intents.engine.decide import Authority, Call, decide
from intents.engine.globs import Globs
from intents.engine.policy import HeldPermission, read_policy

pytestmark = pytest.mark.any_stack


class Leaf(BaseModel):
    value: int


class Not(BaseModel):
    inner: "Not | Twice | Leaf | None"
    kind: Literal["not"]


class Twice(BaseModel):
    inner: "Not | Twice | Leaf | None"
    kind: Literal["twice"]


class Query(BaseModel):
    filter: Not | Twice | Leaf


def nested(depth, leaf):
    for _ in range(depth):
        leaf = {"inner": leaf, "kind": "twice"}
    return {"filter": leaf}


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
@pytest.mark.parametrize("depth", [30, strict_json.MAX_DEPTH - 3])
def test_a_recursive_union_takes_steps_in_proportion_to_its_depth(monkeypatch, union, depth):
    monkeypatch.setattr(validation_work, "MAX_STEPS", 50 * depth)
    schema = strict_json.loads(repr(Query.model_json_schema()).replace("'", '"').replace("anyOf", union))
    assert schemas.fault(schema, nested(depth, {"value": 1})) is None
    assert "not valid under any" in schemas.fault(schema, nested(depth, {"value": "1"}))


def test_a_remembered_fault_is_reported_where_it_is():
    item = {"$ref": "#/$defs/item"}
    schema = {
        "$defs": {"item": {"properties": {"n": {"type": "integer"}}}},
        "properties": {"a": {"not": {"items": item}}, "b": {"items": item}},
    }
    shared = {"n": "x"}
    assert schemas.fault(schema, {"a": [shared], "b": [shared]}).startswith("$.b[0].n: 'x' is not")


def test_a_union_whose_answers_cannot_be_remembered_is_stopped(monkeypatch):
    monkeypatch.setattr(validation_work, "MAX_STEPS", 5000)
    branch = {"properties": {"inner": {"$dynamicRef": "#/$defs/node"}}, "required": ["gone"]}
    schema = {"$defs": {"node": {"anyOf": [branch, branch]}}, "properties": {"filter": {"not": branch}}}
    assert "more than 5,000 steps" in schemas.fault(schema, nested(30, {}))


def test_a_list_past_the_limit_is_refused_before_it_is_gone_through():
    schema = {"properties": {"rows": {"items": {"type": "integer"}}}}
    assert schemas.fault(schema, {"rows": [1] * 10_000}) is None
    assert "more than 300,000 steps" in schemas.fault(schema, {"rows": ["x"] * 300_000})


def ruling(when, args, resources=("a",), rules=1, **lists):
    entry = [{"when": f"{when} // {n}", "verdict": "DENY"} for n in range(rules)] + [{"verdict": "ALLOW"}]
    policy = read_policy({"name": "job", "type": "intent", "verdicts": {"run": entry}}, 1)
    powers = Authority([HeldPermission("p", frozenset({"run"}), Globs(["*"]))], [policy])
    return decide(Call("run", resources, args, "ana", context=Context(lists=lists)), powers)


MANY = tuple(map(str, range(1000)))
BAD = [f"bad{n}" for n in range(5000)]


@pytest.mark.parametrize(
    ("when", "small", "large"),
    [
        ("words(args.x)[0] == 'rm'", "ls " + "a " * 1000, "ls " + "a " * 500_000),
        ("size(links(args.x)) > 1", "see a.example " * 1000, "see a.example " * 70_000),
        (
            "args.x.exists(url, host(url) == 'a')",
            ["é.example"] * 9000,
            [f"é{n}.example" for n in range(9000)],
        ),
        ("lists.bad.exists(word, args.x.contains(word))", "a" * 10_000, "a" * 1_000_000),
        ("args.x.exists(text, lists.bad.exists(word, text.contains(word)))", ["a" * 99], ["a" * 1_000_000]),
        ("size(lists.bad.filter(word, args.x.contains(word))) > 0 && true", "a", "a" * 1_000_000),
        ("args.x[0].contains(args.x[1])", ["a" * 9000, "b"], ["a" * 1_000_000, "a" * 500_000 + "b"]),
    ],
    ids=["words", "links", "host", "loop", "inner loop", "filter", "search"],
)
def test_a_condition_is_stopped_only_when_the_call_makes_it_costly(when, small, large):
    assert ruling(when, {"x": small}, bad=BAD).verdict == "ALLOW"
    reason = ruling(when, {"x": large}, bad=BAD).reason
    assert reason.code == "condition_error"
    assert "split it" in reason.message


def test_an_inner_loop_pays_for_the_outer_loops_item_and_not_for_the_whole_list():
    orders = [{"max": 5, "note": "n" * 100, "lines": [{"qty": 1}] * 5}] * 1000
    assert ruling("args.x.exists(o, o.lines.exists(l, l.qty > o.max))", {"x": orders}).verdict == "ALLOW"
    long = [{"note": "a" * 1_000_000}]
    when = "args.x.exists(o, lists.bad.exists(word, o.note.contains(word)))"
    assert "split it" in ruling(when, {"x": long}, bad=BAD).reason.message


def test_arguments_count_once_for_each_resource_and_only_if_the_condition_names_them():
    args = {"n": 1, "x": [{"y": [0] * 5000}]}
    assert ruling("resource == '' || size(args.x) > 5", args, ("a", "b")).verdict == "ALLOW"
    assert "split it" in ruling("resource == '' || size(args.x) > 5", args, MANY).reason.message
    assert "split it" in ruling("resource == '' || size(args) > 5", args, MANY).reason.message
    assert ruling("resource == '' || args.n > 5", args, MANY).verdict == "ALLOW"


def test_a_command_is_split_once_however_many_rules_read_it(monkeypatch):
    pieces = []
    monkeypatch.setattr(shell, "_text", lambda piece: pieces.append(piece) or piece[0])
    assert ruling("words(args.x)[0] == 'rm'", {"x": "ls -l"}, rules=40).verdict == "ALLOW"
    assert len(pieces) == 2


@pytest.mark.parametrize(
    "when",
    [
        "args.x.map(n, n * 2) == [2, 4]",
        "args.x.map(n, n > 1, string(n)) == ['2']",
        "args.x.exists_one(n, n > 1 ? true : false) && args.x.all(n, // .all(m,\n n > 0)",
        "args['x'].all(n, args.x.exists(m, m == n)) && '.all(n, ' != '' && 'x' in args",
        "has(args.x) && !has(args.y) && args.exists(name, name == 'x') && args.size() == 1",
        "has(.args.x) && r'''it's''' != '' && has(args . x)",
    ],
)
def test_counting_changes_no_answer(when):
    assert ruling(when, {"x": [1, 2]}).reason.code == "outside_intent"


def test_the_loops_of_one_condition_turn_fewer_than_ten_thousand_times():
    assert ruling("args.x.exists(n, n > 0)", {"x": [0] * 9999}).verdict == "ALLOW"
    assert "Iteration budget" in ruling("args.x.exists(n, n > 0)", {"x": [0] * 10_000}).reason.message


LOOKS_AROUND = (
    "shell(args.x).read_only && shell(args.x).paths.all(p, p.inside('.') && !p.resembles('**/.env'))"
)


@pytest.mark.parametrize(
    "command", ["a " * 500_000, "(" * 2000, "\0", "rm " + " ".join(map(str, range(1000)))], ids=len
)
def test_no_command_makes_shell_an_error(command):
    when = f"({LOOKS_AROUND}) || shell(args.x).paths.exists(p, p.resembles(['a', 'b']))"
    assert ruling(when, {"x": command}, rules=3).verdict == "ALLOW"


def test_many_commands_or_paths_use_up_the_steps():
    commands = [f"echo {n}" + " a" * 1990 for n in range(6)]
    when = "args.x.exists(command, !shell(command).read_only)"
    assert ruling(when, {"x": commands[:4]}).verdict == "ALLOW"
    assert "split it" in ruling(when, {"x": commands}).reason.message
    names = [f"é{n}.example" for n in range(9000)]
    for when in ("args.x.exists(p, p.resembles('a'))", "args.x.exists(url, host(url, '') == 'a')"):
        assert ruling(when, {"x": names[:400]}).verdict == "ALLOW"
        assert "split it" in ruling(when, {"x": names}).reason.message
