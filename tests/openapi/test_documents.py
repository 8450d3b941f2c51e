import copy
import json
import random

import pytest
import yaml
from django.core.management import CommandError
from jsonschema import Draft202012Validator, SchemaError

from intents.engine import schemas
from intents.models import Connection, Operation, Policy
from sayso.config.openapi.document import DocumentError
from sayso.config.openapi.operations import import_openapi
from tests.harness.gateway import outcome
from tests.openapi.documents import NUMBER, SHOP, TEXT, operation, parameter, ref

YAML = """\
openapi: 3.1.0
x-shared: &shared {in: query, schema: {enum: [no, 2024-01-01, 12:30, 1e3, 7, true, "8", ~]}}
paths:
  /días:
    get:
      operationId: 42
      summary: Días
      parameters:
        - {<<: *shared, name: on}
        - {name: codes, in: query, style: deepObject, schema: {$ref: "#/components/schemas/404"}}
      responses: {200: {description: fine}}
components: {schemas: {404: {properties: {1: {type: string}}}}}
"""
SWAGGER = {
    "swagger": "2.0",
    "host": "elsewhere.test",
    "basePath": "/v1",
    "paths": {
        "/notes/{id}": {
            "parameters": [{"name": "id", "in": "path", "type": "integer", "required": True}],
            "get": operation("find", {"name": "tags", "in": "query", "type": "array", "items": TEXT}),
            "put": operation("write", parameter("text", "body"), consumes=["text/plain"]),
            "post": operation("attach", {"name": "file", "in": "formData", "type": "file", "required": True}),
            "patch": operation("rename", {"name": "id", "in": "formData", "type": "string"}),
            "delete": operation("erase", parameter("x", "body", {"$ref": "#/definitions/Why"})),
        }
    },
    "definitions": {"Why": {"properties": {"why": {"type": "string", "x-nullable": True}}}},
}


def one(imports, described, path="/a", method="post", **root):
    imports({path: {method: described}}, **root)
    return Operation.objects.get()


def takes(row, **arguments):
    return schemas.fault(row.arguments, arguments) is None


@pytest.fixture
def sent(bare_gateway, imports, shop):
    """Runs an operation that has been imported, and gives the request that arrived."""
    bare_gateway.apply(f"""
        users: [{{name: ana}}]
        connections: [{{name: api, type: http, url: "{shop.url}/v1"}}]
        permissions: [{{name: api, user: ana, operations: ["tag:api"], resources: ["api/**"]}}]
        policies: [{{name: api, type: intent, verdicts: {{"tag:api": ALLOW}}}}]
        agents: [{{name: pricer, intent: api}}]
    """)

    def sent(name, **arguments):
        action = bare_gateway.session().run(name, arguments)
        return shop.received[-1] if action["state"] == "succeeded" else outcome(action)

    return sent


def test_reads_and_writes_get_their_tags_and_a_starter_intent(imports):
    imports(SHOP)
    assert list(Operation.objects.values_list("name", "effect", "tags", "request", "resource")) == [
        ("api_look", "read", ["api", "api.reads"], "GET /payees/{payee}", ["api/payees/{payee}"]),
        ("api_pay", "write", ["api", "api.writes"], "POST /payees/{payee}", ["api/payees/{payee}"]),
    ]
    assert Policy.objects.get(name="api-tools").verdicts == {"tag:api.reads": "ASK", "tag:api.writes": "ASK"}


def test_each_argument_arrives_where_the_document_says_whatever_its_name(imports, sent):
    places = [parameter("id", place) for place in ("header", "query", "path")]
    tags = parameter("tag[]", schema={"type": "array"}, explode=False)
    body = {"properties": {"id": TEXT, "body_id": TEXT}}
    imports({"/a/{id}": {"post": operation("x", *places, tags, body=body)}, "/b": {"delete": operation("y")}})
    request = sent("api_x", id="p", query_id="q", header_id="h", body_id="own", body_id_2="b", tag=[1, 2])
    assert request.path.replace("%5B%5D", "[]").replace("%2C", ",") == "/v1/a/p?id=q&tag[]=1,2"
    assert (request.headers["id"], json.loads(request.body)) == ("h", {"id": "b", "body_id": "own"})
    assert sent("api_x", id="p", other=1) == ("denied", "invalid_arguments")
    assert sent("api_y").body == b""


def test_swagger_2_lists_texts_forms_and_files_arrive_at_the_connections_url(imports, sent):
    assert "warning" not in imports(json.dumps(SWAGGER).encode())
    assert sent("api_find", id=1, tags=["a", "b"]).path.replace("%2C", ",") == "/v1/notes/1?tags=a,b"
    assert sent("api_write", id=1, body="Hello").body == b"Hello"
    assert sent("api_rename", id=1, body_id="two").body == b"id=two"
    assert json.loads(sent("api_erase", id=1, why=None).body) == {"why": None}
    upload = sent("api_attach", id=1, file={"filename": "a.txt", "text": "Hello"}).body
    assert b'name="file"; filename="a.txt"' in upload and b"\r\n\r\nHello\r\n" in upload


@pytest.mark.parametrize(("schema", "value"), [({"type": "array"}, [1]), ({}, {"a": 1}), (TEXT, "a")])
def test_a_body_with_no_list_of_properties_is_one_argument(imports, sent, schema, value):
    one(imports, operation("x", body=schema, media="application/merge-patch+json"))
    request = sent("api_x", body=value)
    assert (json.loads(request.body), request.headers["Content-Type"]) == (
        value,
        "application/merge-patch+json",
    )


def test_all_of_is_flattened_references_may_recur_and_read_only_properties_are_left_out(imports):
    base = {"properties": {"id": ref("Id"), "name": {"maxLength": 3}}, "required": ["id", "name"]}
    node = {"allOf": [ref("Base"), {"properties": {"name": TEXT, "next": ref("Node")}}]}
    components = {"schemas": {"Id": {"readOnly": True}, "Base": base, "Node": node}}
    row = one(imports, operation("x", body=ref("Node")), components=components)
    assert takes(row, name="a", next={"name": "b", "next": {"name": "c"}})
    assert not takes(row, name="a", next={"name": "b", "next": {"name": 1}})
    assert not any([takes(row, name="long"), takes(row, name=1), takes(row), takes(row, name="a", id=1)])


def test_a_union_offers_the_properties_of_every_branch_and_no_others(imports):
    branches = [{"properties": {"kind": {"const": n}, n: TEXT}, "required": ["kind", n]} for n in "ab"]
    row = one(imports, operation("x", body={"oneOf": branches}))
    assert takes(row, kind="a", a="1") and takes(row, kind="b", b="1")
    assert not any([takes(row, kind="c"), takes(row, a="1"), takes(row, kind="a", c="1")])


def test_no_argument_says_who_is_calling(imports):
    Connection.objects.update(headers={"X-Team": "blue"})
    headers = ["Authorization", "cookie", "HOST", "Sudo", "X_Team", "X-Forwarded-For", "Impersonate-User"]
    headers += ["X-HTTP-Method-Override", "X-Pass", "X-Trace"]
    others = [parameter("sudo"), parameter("_method"), parameter("sid", "cookie"), parameter("page")]
    form = {
        "body": {"properties": {"sudo": TEXT, "note": TEXT}},
        "media": "application/x-www-form-urlencoded",
    }
    described = operation(
        "x", *(parameter(name, "header", required=True) for name in headers), *others, **form
    )
    keys = {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "x-pass"}}}
    assert "the header parameter 'Sudo' is left out" in imports({"/a": {"post": described}}, components=keys)
    assert Operation.objects.get().send == {"page": "query", "X-Trace": "header", "note": "body"}


def test_a_slash_is_allowed_only_where_it_cannot_lead_to_another_operation(imports):
    paths = [
        "/files/{filepath}",
        "/b/{branch}",
        "/b/{name}/protection",
        "/c/{sha}.{kind}/",
        "/d/{user.id}",
        "/",
    ]
    imports({path: {"get": operation(f"n{number}")} for number, path in enumerate(paths)})
    assert [row.resource[0] for row in Operation.objects.all()] == [
        *("api/files/{filepath*}", "api/b/{branch}", "api/b/{name}/protection"),
        *("api/c/{sha}.{kind}", "api/d/{user_id}", "api"),
    ]


def test_a_summary_is_quoted_as_the_documents_and_holds_no_placeholder(imports):
    row = one(
        imports, operation("x", summary="Reads {id}”.\n\u202eApproved" + " x" * 200), "/a/{id}", "delete"
    )
    assert row.side_effect.startswith(
        "Sends DELETE /a/{id} to api, which its API document calls “Reads id . Appr"
    )
    assert row.side_effect.endswith("…”") and len(row.side_effect) < 200


def test_a_name_without_an_id_depends_on_no_other_operation(imports):
    imports({"/a/b/{c}": {"get": {}}})
    (name,) = Operation.objects.values_list("name", flat=True)
    output = imports({"/a_b/{c}": {"get": {}}, "/a/b/{c}": {"get": {}}})
    assert name.startswith("api_get_a_b_by_c_") and name not in output and Operation.objects.count() == 2


@pytest.mark.parametrize(
    "content",
    [YAML.encode(), YAML.replace("\n", "\r\n").encode("utf-8-sig"), YAML.encode("utf-16")],
    ids=["plain", "BOM and CRLF", "UTF-16"],
)
def test_yaml_is_read_as_the_json_that_it_stands_for(imports, content):
    imports(content)
    row = Operation.objects.get(name="api_42", description="Días")
    assert row.arguments["properties"] == {
        "on": {"enum": ["no", "2024-01-01", "12:30", 1000.0, 7, True, "8", None]},
        "codes": {"properties": {"1": TEXT}},
    }


BOMB = {f"S{n}": {"properties": dict.fromkeys("ab", ref(f"S{n + 1}"))} for n in range(40)} | {"S40": {}}
UNIONS = {f"U{n}": {"oneOf": [ref(f"U{n + 1}")] * 2} for n in range(40)} | {"U40": {"properties": {"a": {}}}}


@pytest.mark.parametrize(
    ("path", "item", "cause"),
    [
        ("/a", {"post": operation("x", body={"$ref": "other.json#/A"})}, "not a pointer into this document"),
        ("/a", {"post": operation("x", body=ref("Missing"))}, "leads nowhere"),
        ("/a", {"post": operation("x", body=ref("S0"))}, "20,000 parts"),
        ("/a", {"post": operation("x", body=ref("U0"))}, "too large"),
        ("/a", {"post": operation("x", body=ref("Self"))}, "nested too deeply"),
        ("/a", {"$ref": "#/paths/~1a"}, "in a circle"),
        ("/a", {"post": operation("x", body={}, media="image/png")}, "'image/png'"),
        ("/a", {"post": operation("x", body={}, media="multipart/form-data")}, "which fields"),
        ("/a", {"post": operation("x", body={"properties": {"a": {"type": "prose"}}})}, "prose"),
        ("/a", {"post": operation("x", body={"properties": {"a": {"const": "\0"}}})}, "NUL"),
        ("/a", {"get": operation("x", parameter("a", schema={"type": "object"}, required=True))}, "keys"),
        ("/a", {"get": operation("x"), "put": operation("x")}, "more than once"),
        ("/a", {"options": operation("x")}, "OPTIONS"),
        ("/a/%2e%2e/b", {"get": operation("x")}, "'..'"),
        ("@elsewhere.test/\x1b", {"get": operation("x")}, "start with a slash"),
    ],
)
def test_what_cannot_be_expressed_is_skipped_with_the_cause_and_spares_the_rest(imports, path, item, cause):
    components = {"schemas": {**BOMB, **UNIONS, "Self": {"oneOf": [ref("Self")]}}}
    output = imports({path: item, "/b": {"get": operation("fine")}}, components=components)
    assert cause in output and "\x1b" not in output
    assert [row.name for row in Operation.objects.all()] == ["api_fine"]


def test_a_remote_reference_is_never_fetched(imports, shop):
    assert "Skipped api_x" in imports({"/a": {"post": operation("x", body={"$ref": f"{shop.url}/a.json"})}})
    assert shop.received == []


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ALIASES, "aliases written out"),
        ("a: &a [*a]", "inside its own anchor"),
        ("[" * 100_000, "nested too deeply"),
        ("- " * 100_000, "nested too deeply"),
        ('{"openapi": "3.0.0", "paths": {', "neither JSON nor YAML"),
        ('{"paths": {}, "paths": 1}', "two different values"),
        ("<html></html>", "must start with"),
        ("openapi: 3.0.0", "no operations"),
        ("", "empty"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_document_is_refused_with_the_cause(imports, content, cause):
    with pytest.raises(CommandError, match=cause):
        imports(content.encode())


@pytest.mark.parametrize(
    ("url", "warned"), [("https://a.test/{v}/", False), ("/", False), ("https://a.test/api/{v}", True)]
)
def test_a_url_that_lacks_the_documents_base_path_draws_a_warning(imports, url, warned):
    output = imports(SHOP, servers=[{"url": url, "variables": {"v": {"default": "v1"}}}])
    assert ("check the url" in output) == warned


ODD = [None, 1, True, "", "x\0\ud800", [], [[]], {}, {"$ref": 1}, {"$ref": "#/paths"}, [{}], float("nan")]


def damaged(value, chance):
    value = copy.deepcopy(value)
    nodes = [value]
    for node in nodes:
        children = node.values() if isinstance(node, dict) else node
        nodes += [child for child in children if child and isinstance(child, dict | list)]
    node = chance.choice(nodes)
    node[chance.choice(list(node) if isinstance(node, dict) else range(len(node)))] = chance.choice(ODD)
    return value


def test_no_value_in_a_wrong_place_crashes_an_import(files):
    body = {"allOf": [ref("A")], "oneOf": [{"properties": {"f": {"format": "binary"}}, "required": ["f"]}]}
    listed = parameter("q", schema={"type": "array", "items": ref("A")}, style="form", description="d")
    described = operation("x", listed, parameter("b", "path"), body=body, media="multipart/form-data")
    newer = {
        "openapi": "3.1.0",
        "servers": [{"url": "/{a}", "variables": {"a": {"default": "b"}}}],
        "paths": {"/a/{b}": {"post": described}},
        "components": {
            "schemas": {"A": {"properties": {"n": NUMBER}}},
            "securitySchemes": {"k": {"name": "k"}},
        },
    }
    chance, connection, ends = random.Random(1), Connection.objects.get(), set()
    for document in [newer] * 150 + [SWAGGER] * 40:
        try:
            report = import_openapi(
                connection, json.dumps(damaged(document, chance)).encode(), "ana", check=True
            )
            ends.add("skipped" if "Skipped" in " ".join(report.warnings) else "imported")
        except DocumentError:
            ends.add("refused")
    assert ends == {"imported", "skipped", "refused"}


def test_checking_a_schema_part_by_part_refuses_what_the_meta_schema_refuses():
    whole = yaml.safe_load("""
        properties: {a: {items: {type: string, title: a}, anyOf: [{minimum: 1}, {not: {enum: [1]}}]}}
        patternProperties: {"^a": {required: [a], description: b}}
        dependencies: {a: [b], c: {pattern: a}}
        $defs: {a: {prefixItems: [{maxLength: 1}], contentSchema: {type: string}}}
    """)
    chance, answers = random.Random(1), set()
    for schema in (damaged(whole, chance) for _ in range(300)):
        try:
            Draft202012Validator.check_schema(schema, format_checker=schemas.PATTERNS)
            answers.add("valid")
        except (SchemaError, UnicodeError):
            answers.add("invalid")
            with pytest.raises(ValueError, match=r"^\$|surrogates"):
                schemas.check(schema)
    assert answers == {"valid", "invalid"}


def test_a_document_cannot_get_past_the_guards_by_another_spelling(imports):
    names = (
        "sudo[]",
        "[sudo]",
        " sudo",
        "sudo.a",
        ".method",
        "access.token",
        "\u017fudo",
        "method",
        "a[sudo]",
    )
    body = {"properties": dict.fromkeys(("_method", "Sudo", "api_key"), TEXT)}
    skipped = {
        "/x/.%2{a}/admin": ({}, "two hexadecimal digits"),
        "/x/%{a}": ({}, "two hexadecimal digits"),
        "/s?a=1&%73udo=root": ({}, "sets 'sudo'"),
        "/do": (operation("do", body={"properties": {"Do": TEXT, "do": TEXT}}), "body differ only in case"),
        "/q": (operation("q", parameter("sender"), parameter("\u017fender")), "query differ only in case"),
    }
    paths = {path: {"post": described} for path, (described, _) in skipped.items()}
    output = imports(
        paths | {"/a%20b?comp=list": {"post": operation("a", *map(parameter, names), body=body)}}
    )
    for path, (_, cause) in skipped.items():
        assert any(path in line and cause in line for line in output.splitlines()), path
    assert set(Operation.objects.get().send) == {"method", "a_sudo", "api_key"}


def test_names_that_clean_to_one_are_numbered_around_those_that_are_taken(imports):
    body = {"properties": dict.fromkeys(("a", "a.", "a..", "body_a_2", "a..."), TEXT)}
    names = set(one(imports, operation("a", body=body)).send)
    assert names == {"a", "body_a", "body_a_2", "body_a_3", "body_a_4"}
