"""Lists of tools as real servers send them, from the entries to an imported operation and its calls."""

import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.connectors.mcp.listing import refusal, tools_of
from actions.connectors.tools import fingerprint, order_free_fingerprint
from intents.engine import schemas
from intents.engine.offered_schemas import offered
from intents.engine.subschemas import BY_NAME, ONE_OR_A_LIST
from intents.models import Connection, Operation
from sayso.config.import_tools import import_tools
from sayso.config.tool_schemas import enforceable
from tests.mcp.upstream import NOTE

DRAFT_3, DRAFT_4, DRAFT_7 = ({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (3, 4, 7))
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
BY_ID = {"properties": {"id": WHOLE}, "required": ["id"]}
BY_SLUG = {"properties": {"slug": TEXT}, "required": ["slug"]}


def taking(**properties):
    return {"type": "object", "properties": properties}


def note(schema):
    return {**NOTE, "inputSchema": schema}


@pytest.fixture
def imported(database):
    connection = Connection.objects.create(name="up", type="mcp", url="http://notes.test/mcp")
    return lambda *entries: import_tools(connection, tools_of(list(entries), "up"), "ana")


def why_refused(*entries):
    refused = refusal(Operation.objects.get(tool="note").as_definition(), "up", list(entries))
    return refused and refused.reason.message


def shuffled(seed):
    def mixed(*members):
        return random.Random(seed).sample(members, len(members))

    return {
        **taking(
            a={"type": mixed("string", "null", "integer"), "description": " Trimmed on import "},
            b={"enum": mixed(1, "1", None, True, [2, 1])},
            c={"$ref": "#/components/thing"},
            required={"items": {"required": mixed(*"xyz")}},
        ),
        "components": {"thing": {"required": mixed(*"pqr")}},
        "required": mixed("a", "b", "c", "required"),
        "dependentRequired": {"a": mixed("b", "c", "required")},
    }


def as_release_1_stored(schema, arguments):
    Operation.objects.update(arguments=arguments, imported=f"{fingerprint(schema)}.{fingerprint(arguments)}")


@pytest.mark.on_postgres
@pytest.mark.parametrize("release_1", [False, True])
def test_lists_in_another_order_are_the_same_schema(imported, release_1):
    imported(note(shuffled(0)))
    if release_1:
        as_release_1_stored(shuffled(0), Operation.objects.get().arguments)
    for seed in range(10):
        assert why_refused(note(shuffled(seed))) is None
        report = imported(note(shuffled(seed)))
        assert report.changes == report.warnings == []
    for required in (["a", "b", "c"], ["a", "b", "c", "required", "d"]):
        assert "does not have the schema" in why_refused(note({**shuffled(0), "required": required}))


def test_the_members_of_a_union_have_no_order():
    first = taking(a={"anyOf": [{"enum": [1, 4]}, {"enum": [2, 3]}]})
    second = taking(a={"anyOf": [{"enum": [2, 3]}, {"enum": [4, 1]}]})
    assert order_free_fingerprint(first) == order_free_fingerprint(second)


@pytest.mark.parametrize(
    "schema_with",
    [
        lambda order: taking(a={"const": {"required": order}}),
        lambda order: taking(required={"default": order}),
        lambda order: taking(a={"default": {"properties": {"b": {"enum": order}}}}),
        lambda order: taking(a={"enum": [order]}),
        lambda order: taking(a={"enum": order, "enumNames": ["Keep", "Delete"]}),
        lambda order: taking(a={"items": [{"const": each} for each in order]}),
        lambda order: taking(a={"prefixItems": [{"const": each} for each in order]}),
        lambda order: taking(
            a={"anyOf": [{"const": x} for x in order]}, b={"$ref": "#/properties/a/anyOf/0"}
        ),
    ],
)
def test_an_order_that_means_something_is_a_change(imported, schema_with):
    imported(note(schema_with(["x", "y"])))
    assert why_refused(note(schema_with(["x", "y"]))) is None
    assert "does not have the schema" in why_refused(note(schema_with(["y", "x"])))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (None, "a tool: entry 1 of the list is not an object"),
        (["note"], "entry 1 of the list is not an object"),
        ({"inputSchema": {}}, "entry 1 of the list has no text as its name"),
        ({"name": ["odd"], "inputSchema": {}}, "no text as its name"),
        ({"name": "odd"}, "the tool 'odd': it has no inputSchema"),
        ({"name": "odd", "inputSchema": "{}"}, "its inputSchema is not an object"),
        ({"name": "odd", "inputSchema": {"type": "array"}}, "type: object"),
        ({"name": "odd", "inputSchema": {"required": "a"}}, "'a' is not of type 'array'"),
        ({"name": "odd", "inputSchema": {"properties": {"a": "string"}}}, "'string' is not of type"),
        ({"name": "odd", "inputSchema": {"$ref": "#/x", "x": {"type": 5}}}, "leads to no schema"),
        ({"name": "odd", "inputSchema": {"$ref": "#/x/y", "x": 5}}, "leads nowhere"),
        ({"name": "odd", "inputSchema": taking(**{"\ud800": {}})}, "lone surrogate"),
        ({"name": "odd", "inputSchema": taking(a={"default": float("nan")})}, "finite"),
        ({"name": "odd", "inputSchema": json.loads('{"not":' * 200 + "{}" + "}" * 200)}, "64 levels"),
        ({**NOTE, "name": "odd", "description": {"en": "Odd"}}, "its description is not text"),
        ({**NOTE, "name": "odd", "execution": {"taskSupport": "required"}}, "does not support tasks"),
        *(({**NOTE, "name": name}, "a name may hold only") for name in ("a\0", "a\ud800", "a\u3164", " a")),
    ],
)
def test_a_malformed_entry_costs_no_other_tool(imported, entry, cause):
    [warning] = imported(entry, NOTE).warnings
    assert cause in warning and warning.isprintable()
    assert [row.name for row in Operation.objects.all()] == ["up_note"]
    assert why_refused(entry, NOTE) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"description": None, "annotations": None, "execution": None},
        {"description": "a\0\ud800", "annotations": {"readOnlyHint": "false"}},
        {"annotations": [], "outputSchema": 5, "icons": "none", "title": 1},
        {"execution": {"taskSupport": "optional"}},
        {"inputSchema": {}},
    ],
)
def test_what_sayso_does_not_need_may_be_odd(imported, fields):
    assert imported(NOTE | fields).warnings == []
    assert Operation.objects.get().tags == ["up", "up.writes"]
    assert why_refused(NOTE | fields) is None


def test_a_long_name_above_many_parts_costs_memory_only_once():
    schema = taking(**{"a" * 40_000: {"examples": [[] for _ in range(5000)]}})
    tracemalloc.start()
    enforceable(tools_of([note(schema)], "up")[0].schema)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20


def test_a_tool_that_comes_to_require_tasks_is_refused_with_the_cause(imported):
    imported(NOTE)
    assert "does not support tasks" in why_refused(NOTE | {"execution": {"taskSupport": "required"}})


def test_names_that_no_operation_could_have_are_imported_and_found_again(imported):
    names = ["Get weather", "repo:list/all", "天気", "天候", "n" * 127 + "a", "n" * 127 + "b", "m" * 100]
    entries = [NOTE | {"name": name} for name in names]
    assert imported(*entries).warnings == []
    operations = dict(Operation.objects.values_list("tool", "name"))
    assert operations.keys() == set(names)
    assert [operations[name] for name in names[:2]] == ["up_Get_weather", "up_repo_list_all"]
    assert operations["m" * 100] == "up_" + "m" * 100  # as release 1 named it
    assert imported(*reversed(entries)).changes == []


ONE_OF_TWO = [{"id": 1}, {"slug": "a"}], [{}, {"id": "1"}, {"id": 1, "force": True}]
COMPOSED = {
    "anyOf": ({"anyOf": [BY_ID, BY_SLUG]}, ONE_OF_TWO[0], [*ONE_OF_TWO[1], {"id": 1, "slug": 5}]),
    "oneOf": ({"oneOf": [BY_ID, BY_SLUG]}, ONE_OF_TWO[0], [*ONE_OF_TWO[1], {"id": 1, "slug": "a"}]),
    "allOf": ({"allOf": [BY_ID, BY_SLUG]}, [{"id": 1, "slug": "a"}], [{"id": 1, "slug": "a", "force": 1}]),
    "$ref": ({"$ref": "#/definitions/a", "definitions": {"a": BY_ID}}, [{"id": 1}], ONE_OF_TWO[1]),
    "if": ({"if": BY_ID, "else": BY_SLUG}, *ONE_OF_TWO),
    "patterns": (
        {"anyOf": [BY_ID, {**BY_SLUG, "patternProperties": {"^x-": TEXT}}]},
        [{"id": 1}, {"slug": "a", "x-b": "c"}],
        ONE_OF_TWO[1],
    ),
}


def assert_admits_only(schema, valid, invalid):
    assert [schemas.fault(schema, each) for each in valid] == [None] * len(valid)
    assert [each for each in invalid if not schemas.fault(schema, each)] == []


@pytest.mark.parametrize("draft", [{}, DRAFT_7])
@pytest.mark.parametrize("keyword", COMPOSED)
def test_a_composed_schema_takes_what_its_branches_declare_and_nothing_else(keyword, draft):
    schema, valid, invalid = COMPOSED[keyword]
    assert_admits_only(enforceable(draft | schema)[0], valid, invalid)
    if draft:  # as release 1 stored it, or as a person writes it
        schemas.check(draft | schema)
        assert_admits_only(draft | schema, valid, invalid)


@pytest.mark.parametrize("keyword", COMPOSED)
def test_a_composed_schema_is_offered_with_its_arguments_at_the_root(keyword):
    schema, valid, _ = COMPOSED[keyword]
    flat = offered(enforceable(DRAFT_7 | schema)[0])
    assert flat["type"] == "object" and not flat.keys() & {"anyOf", "oneOf", "allOf", "$ref", "if"}
    assert "id" in flat["properties"]
    assert_admits_only(flat, valid, [{"id": 1, "force": True}])


def test_a_reference_into_a_branch_still_leads_there_in_the_offered_schema():
    flat = offered({"anyOf": [BY_ID, taking(parent={"$ref": "#/anyOf/0/properties/id"})]})
    assert_admits_only(flat, [{"parent": 1}], [{"parent": "1"}])


def test_no_property_is_offered_as_a_boolean():
    schema = taking(anything=True, nothing=False)
    assert offered(schema)["properties"] == {"anything": {}, "nothing": {"not": {}}}
    assert_admits_only(schema, [{"anything": 1}], [{"nothing": 1}])


@pytest.mark.parametrize(
    "schema",
    [
        {**BY_ID, "unevaluatedProperties": False},
        {"$ref": "#/definitions/a", "definitions": {"a": BY_ID}, "additionalProperties": False},
        {"properties": {"id": WHOLE}, "dependencies": {"id": {"properties": {"id": {"minimum": 1}}}}},
    ],
)
def test_a_keyword_that_draft_7_ignores_leaves_no_schema_open(schema):
    assert_admits_only(DRAFT_7 | schema, [{"id": 1}], [{"id": 1, "force": True}])


NULLABLE = {"nullable": True}


@pytest.mark.parametrize("draft", [{}, DRAFT_4, DRAFT_7])
@pytest.mark.parametrize(
    ("argument", "valid", "invalid"),
    [
        (TEXT | NULLABLE, ["a", None], [1]),
        (TEXT | {"nullable": False}, ["a"], [None]),
        ({"type": ["string", "null"], **NULLABLE}, ["a", None], [1]),
        ({**TEXT, "enum": ["a"], **NULLABLE}, ["a", None], ["b"]),
        ({"const": "a", **NULLABLE}, ["a", None], ["b"]),
        ({"$ref": "#/definitions/whole", **NULLABLE}, [1, None], ["a"]),
        ({"allOf": [{"$ref": "#/definitions/whole"}], **NULLABLE}, [1, None], ["a"]),
        ({"oneOf": [TEXT, {"$ref": "#/properties/a/oneOf/0"}, WHOLE], **NULLABLE}, [1, None], ["a"]),
        ({"anyOf": [TEXT, WHOLE], **NULLABLE}, ["a", 1, None], [[]]),
        ({"items": TEXT | NULLABLE}, [[None]], [[1]]),
        ({"enum": [TEXT | NULLABLE]}, [TEXT | NULLABLE], [None, TEXT]),
        (taking(nullable=TEXT, id=TEXT), [{"nullable": "a", "id": "b"}], [None, {"nullable": 1}, {"id": 1}]),
        ({"minimum": 0, "exclusiveMinimum": True}, [1], [0]),
        ({"minimum": 0, "exclusiveMinimum": False}, [0], [-1]),
        ({"maximum": 5, "exclusiveMaximum": True}, [4], [5]),
        ({"exclusiveMinimum": True}, [0], []),
        ({"exclusiveMinimum": 1}, [2], [1]),
        ({"minimum": 0, "maximum": 2**64 - 1}, [2**63 - 1], [-1]),
        ({"items": [TEXT, WHOLE], "additionalItems": False}, [["a", 1]], [[1, "a"], ["a", 1, 2]]),
        ({"items": [TEXT, {"$ref": "#/properties/a/items/0"}]}, [["a", "b", 1]], [["a", 1]]),
        ({"dependencies": {"x": ["y"], "z": BY_ID}}, [{"x": 1, "y": 1}], [{"x": 1}, {"z": 1}]),
        (taking(x=TEXT | {"required": True}, y={"required": False}), [{"x": "a"}], [{"y": 1}]),
        ({"required": ["x", "x"], "properties": [], "description": None}, [{"x": 1}], [{}]),
        ({"required": None, "const": None}, [None], [1]),
        ({**TEXT, **DRAFT_7, "id": "#/properties/a", "$id": "#/properties/a"}, ["a"], [1]),
        ({**TEXT, "description": "a\0\ud800"}, ["a"], [1]),
    ],
)
def test_an_argument_is_checked_as_the_server_means_it(draft, argument, valid, invalid):
    schema, _ = enforceable({**draft, **taking(a=argument), "definitions": {"whole": WHOLE}})
    schemas.check(schema)
    assert_admits_only(
        schema, [{"a": each} for each in valid], [{"b": 1}, *({"a": each} for each in invalid)]
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["object", "null"], "nullable": True, **BY_ID},
        {
            **DRAFT_4,
            "id": "http://notes.test/note",
            "properties": {"id": {"$ref": "#whole", "required": True}},
            "definitions": {"whole": {"id": "#whole", **WHOLE}},
        },
        {**DRAFT_3, "extends": taking(id={"type": "any", "disallow": "string", "required": True})},
    ],
)
def test_a_root_is_checked_as_the_server_means_it(schema):
    assert_admits_only(enforceable(schema)[0], [{"id": 1}], ONE_OF_TWO[1])


def test_a_standard_schema_is_stored_as_it_is():
    schema = {**DRAFT_7, **taking(id=WHOLE, slug=TEXT), "required": ["slug", "id"]}
    assert enforceable(schema) == (schema, [])


def test_importing_again_corrects_what_release_1_made_of_nullable(imported):
    schema = taking(text=TEXT | NULLABLE)
    imported(note(schema))
    as_release_1_stored(schema, schema)
    assert why_refused(note(schema)) is None
    assert imported(note(schema)).changes == ["updated operation up_note (changed argument 'text')"]
    assert schemas.fault(Operation.objects.get().arguments, {"text": None}) is None


OTHER_KEYS = "a type required enum nullable id $id $ref $schema minimum exclusiveMinimum dependentRequired"
KEYS = st.sampled_from(sorted({*BY_NAME, *ONE_OR_A_LIST, *OTHER_KEYS.split()}))
LEAVES = st.sampled_from([None, True, False, 1, "a", "object", "#", "#/a", "#/not/a", *DRAFT_3.values()])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_schema_is_either_refused_with_a_cause_or_can_be_enforced(schema):
    [tool] = tools_of([note(schema)], "up")
    try:
        arguments, _ = enforceable(tool.schema)
    except ValueError:
        return
    assert schemas.fault(arguments, {"undeclared": 1}) or "Properties" in json.dumps(schema)
    for call in ({}, {"a": [{"a": None}]}):
        assert schemas.fault(arguments, call) or not schemas.fault(offered(arguments), call)
