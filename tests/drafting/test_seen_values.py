"""The schema that is inferred from calls, and how much is kept of them."""

import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from actions.analysis.seen_values import SeenArguments, is_rare
from intents.engine import schemas

KEYS = st.sampled_from(["a", "b", "c", "$ref", "$schema", "type", "properties", "", "x y", "größe"])
SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.just(1.5) | st.sampled_from(["", "#", "x"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)


def seen(*calls):
    arguments = SeenArguments()
    for call in calls:
        arguments.add(call, 1)
    return arguments


@settings(max_examples=60)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=12))
@example([{"patternProperties": 1, "unevaluatedProperties": 1}])
@example([{"a": [1] * 200_000}, {"a": ["x"]}])
@example([{f"a{n}": {f"b{n}": n, "c": [n]} for n in range(70)}, {"a69": "x", "a40": {"b40": "x", "c": 1}}])
@example([{"a": [[[[[[1]]]]]]}, {"a": [[[[[["x"]]]]]]}])
def test_every_call_that_was_seen_fits_the_schema(calls):
    schema = seen(*calls).schema()
    schemas.check(schema)
    assert [schemas.fault(schema, call) for call in calls] == [None] * len(calls)


def test_a_schema_has_types_and_no_more_than_the_calls_bear_out():
    call = {"amount": 12, "cc": None, "lines": [{"sku": "a"}], "tags": [], "urgent": True}
    assert seen(*[call] * 9, {**call, "note": "x", "urgent": None}).schema() == {
        "properties": {
            "amount": {"type": "number"},
            "cc": {},
            "lines": {
                "type": "array",
                "items": {"type": "object", "properties": {"sku": {"type": "string"}}},
            },
            "note": {"type": "string"},
            "tags": {"type": "array"},
            "urgent": {"type": ["boolean", "null"]},
        },
        "required": ["amount", "cc", "lines", "tags", "urgent"],
    }
    assert "required" not in seen(*[call] * 9).schema()
    assert schemas.fault(seen(call).schema(), {**call, "bcc": "eve"})


def test_the_keys_of_a_map_are_data_and_stay_out_of_the_schema():
    schema = seen(*({"scores": {f"person{n}": n}} for n in range(30))).schema()
    assert schema["properties"] == {"scores": {"type": "object"}}


def test_a_nested_key_that_may_be_a_secret_stays_out_of_the_schema():
    schema = seen({"revoke": {"ghp_16C7e42F292c6912E7710c": True}, "passwords": {"hunter": "ana"}}).schema()
    assert schema["properties"] == {"passwords": {"type": "object"}, "revoke": {"type": "object"}}


def test_the_summary_stops_growing_though_every_call_has_new_keys_and_values():
    def size(count):
        calls = ({"a": f"v{n}", "b": n, "c": {f"k{n}": [n]}, f"k{n}": {f"k{n}": 1}} for n in range(count))
        return len(pickle.dumps(seen(*calls)))

    assert size(2000) < 1.01 * size(300)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("password", "hunter"),
        ("apiKey", "abc"),
        ("Authorization", "Basic abc"),
        ("pin", 73519),
        ("number", 4111111111111111),
        ("credentials", {"user": ["hunter"]}),
        ("text", "ghp_16C7e42F292c6912E7710c"),
        ("text", "4111 1111 1111 1111"),
        ("text", "https://ana:pw@example.com"),
        ("text", "DB_PASSWORD=hunter"),
        ("text", '{"token": "abc"}'),
        ("text", "Bearer abc.def"),
        ("text", "a long letter " * 4),
    ],
)
def test_what_looks_secret_or_is_long_is_not_kept(name, value):
    places = [place for _, place in seen(*[{name: value}] * 12).places()]
    assert [(each.few_values, each.highest, each.outliers) for each in places] == [([], [], [])] * len(places)


@pytest.mark.parametrize(
    ("more", "outliers", "usual"),
    [([], [], (5, 50)), ([120], [], (5, 120)), ([9000, 120], [9000], (5, 120)), ([-1], [-1], (5, 50))],
)
def test_a_rare_number_far_from_the_rest_is_no_part_of_the_usual_range(more, outliers, usual):
    amounts = seen(*({"amount": each} for each in [*range(5, 51, 5), *more])).root.members["amount"]
    assert (amounts.outliers, amounts.usual_range) == (outliers, usual)


def test_rare_is_twice_at_most_or_under_one_in_a_hundred():
    assert [is_rare(*each) for each in [(2, 2), (3, 300), (3, 301)]] == [True, False, True]
