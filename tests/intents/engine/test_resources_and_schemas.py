import pytest

from intents.engine import schemas
from intents.engine.reasons import Denied
from intents.engine.resources import derive

pytestmark = pytest.mark.any_stack


def test_templates_are_filled_from_the_arguments():
    arguments = {"id": 7, "path": "a/b c", "to": ["x", "y", "x"], "cc": [], "brace": "{id}"}
    templates = ["users/u-{id}", "files/{path*}", "mail/{to}", "mail/{cc}", "{brace}"]
    assert derive(templates, arguments) == ("users/u-7", "files/a/b c", "mail/x", "mail/y", "{id}")


@pytest.mark.parametrize(
    "value",
    [
        "",
        ".",
        "..",
        "a/b",
        "a\\b",
        "a\nb",
        "a\x7f",
        "x" * 3000,
        "a" + "\u0301\u0316" * 16,
        1.5,
        True,
        None,
        {},
        [],
        [["a"]],
        ["a"] * 1001,
    ],
)
def test_a_value_that_is_not_one_plain_segment_is_refused(value):
    with pytest.raises(Denied) as denial:
        derive(["things/{name}"], {"name": value})
    assert denial.value.reason.code == "invalid_resource"


@pytest.mark.parametrize("value", ["/etc", "a//b", "a/../b", "a/"])
def test_a_starred_value_cannot_climb(value):
    with pytest.raises(Denied, match="segment"):
        derive(["files/{path*}"], {"path": value})


def test_lists_cannot_multiply_past_the_limit():
    with pytest.raises(Denied, match="at most 1000"):
        derive(["{a}/{b}/{c}"], {key: list(range(1000)) for key in "abc"})


def test_undeclared_arguments_are_refused_unless_the_schema_says_otherwise():
    assert "'b'" in schemas.fault({"properties": {"a": {}}}, {"a": 1, "b": 2})
    assert "'b'" in schemas.fault({"allOf": [{"properties": {"a": {}}}]}, {"a": 1, "b": 2})
    assert schemas.fault({"allOf": [{"properties": {"a": {}}}]}, {"a": 1}) is None
    assert schemas.fault({"additionalProperties": True}, {"b": 2}) is None


def test_a_pattern_lets_no_trailing_newline_through_and_does_not_backtrack():
    schema = {"properties": {"a": {"pattern": "^(a+)+$"}}}
    assert schemas.fault(schema, {"a": "aaa"}) is None
    assert schemas.fault(schema, {"a": "aaa\n"})
    assert len(schemas.fault(schema, {"a": "a" * 100_000 + "!"})) < 500


def test_a_schema_cannot_refer_to_another_document():
    with pytest.raises(ValueError, match="inside the schema"):
        schemas.check({"properties": {"a": {"$ref": "other.json"}}})


def test_a_reference_that_leads_nowhere_refuses_the_call():
    assert "leads nowhere" in schemas.fault({"properties": {"a": {"$ref": "#/$defs/gone"}}}, {"a": 1})


@pytest.mark.parametrize(
    "part",
    [
        {"$ref": "#/required"},
        {"$ref": "#/required/0"},
        {"$ref": "#/required/first"},
        {"$ref": "#/required/0/0"},
        {"$ref": "#/x-parts/null"},
        {"$ref": "#/x-parts/odd"},
        {"$ref": "#/x-parts/onward"},
        {"$dynamicRef": "#/required"},
        {"$id": "inner", "title": "A", "allOf": [{"$ref": "#/title"}]},
    ],
)
def test_a_reference_to_what_is_no_schema_is_refused_and_a_stored_one_refuses_the_call(part):
    others = {"null": None, "odd": {"minimum": "one"}, "onward": {"$ref": "#/required"}}
    schema = {"properties": {"a": part}, "required": ["a"], "x-parts": others}
    with pytest.raises(ValueError, match=r"leads (to no schema|nowhere)"):
        schemas.check(schema)
    assert "an admin must correct" in schemas.fault(schema, {"a": 1})


def test_a_reference_may_lead_to_a_schema_under_any_key():
    references = {"a": {"$ref": "#/x-parts/count"}, "b": {"$ref": "#/x-parts/any"}, "c": {"$ref": "#"}}
    schema = {"properties": references, "x-parts": {"count": {"minimum": 1}, "any": True}}
    schemas.check(schema)
    assert schemas.fault(schema, {"a": 1, "b": 1, "c": {}}) is None
    assert "minimum" in schemas.fault(schema, {"a": 0})


def test_a_pattern_for_names_lets_no_trailing_newline_through_and_does_not_backtrack():
    schema = {"properties": {"b": {}}, "patternProperties": {"^(a+)+$": {"type": "integer"}}}
    schemas.check(schema)
    assert schemas.fault(schema, {"aa": 1, "b": "x"}) is None
    assert "integer" in schemas.fault(schema, {"aa": "x"})
    assert "not allowed" in schemas.fault(schema, {"aa\n": 1})
    assert "not allowed" in schemas.fault(schema, {"a" * 100 + "!": 1})


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"allOf": [{"patternProperties": {"^a": {}}}]}, "set additionalProperties"),
        ({"properties": {"a": {"$schema": "http://json-schema.org/draft-07/schema#"}}}, "only at the top"),
    ],
)
def test_a_schema_that_would_escape_re2_is_refused(schema, cause):
    with pytest.raises(ValueError, match=cause):
        schemas.check(schema)


def test_a_composed_schema_refuses_an_object_that_it_would_take_minutes_to_check():
    schema = {"allOf": [{"additionalProperties": True}]}
    assert schemas.fault(schema, {str(n): 1 for n in range(1000)}) is None
    assert "at most 1000" in schemas.fault(schema, {str(n): 1 for n in range(1001)})


def test_a_price_in_cents_is_a_multiple_of_a_cent():
    schema = {"properties": {"price": {"multipleOf": 0.01}}}
    assert schemas.fault(schema, {"price": 19.99}) is None
    assert "multiple" in schemas.fault(schema, {"price": 19.995})


def test_formats_are_checked_but_no_argument_is_compiled():
    schema = {"properties": {"day": {"format": "date"}, "find": {"format": "regex"}}}
    assert "date" in schemas.fault(schema, {"day": "soon"})
    assert schemas.fault(schema, {"find": "a{99999999999999999999}"}) is None


def test_an_absolute_path_has_one_resource_however_it_is_spelt():
    spellings = ["/srv/a b", "//srv/./a b", "/srv/a b/", "/srv/a b/."]
    assert derive(["files/{/path*}"], {"path": spellings}) == ("files/srv/a b",)


@pytest.mark.parametrize(
    "value", ["srv/a", "~/a", "", "/", "/srv/../a", "/a\\b", "/a\0", "/a ", "/a'/", 7, None, "/" * 3000 + "a"]
)
def test_a_path_that_could_be_a_second_name_for_a_file_is_refused(value):
    with pytest.raises(Denied) as denial:
        derive(["files/{/path*}"], {"path": value})
    assert denial.value.reason.code == "invalid_resource"
