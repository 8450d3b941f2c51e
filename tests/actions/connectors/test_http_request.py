"""The request that an operation's `send` makes of the arguments, and the mistakes that saving refuses."""

from email import message_from_bytes

import httpx
import pytest
from django.core.exceptions import ValidationError

from actions.connectors.http.connector import HttpConnector
from actions.connectors.http.request import Destination, build, check
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Denied

SHOP = Destination("http://shop.test/api/", {"X-Team": "ops"}, "")
FORM = {"encoding": "form", "send": {"*": "body"}}
UPLOAD = {"encoding": "multipart", "send": {"a": "file"}}


def operation(request="POST /x", names=("a", "b"), closed=False, **keys):
    schema = {"properties": {name: {} for name in names}, "additionalProperties": not closed}
    entry = {"request": request, "arguments": schema, **keys}
    return HttpConnector().clean_operation(OperationDefinition.from_entry(entry))


def sent(arguments, **keys):
    request = build(operation(**keys), arguments, SHOP)
    return request.url.raw_path.decode(), request.content.decode().replace("%5B", "[").replace("%5D", "]")


def placed(place, **keys):
    return {"send": {"a": {"in": place, **keys}}}


@pytest.mark.parametrize(
    ("keys", "arguments", "path", "body"),
    [
        ({"request": "PUT /x/{a}", **placed("path")}, {"a": 1, "b": 2}, "/x/1", '{"b":2}'),
        ({"request": "DELETE /x/{a}", **placed("path")}, {"a": 1, "b": 2}, "/x/1?b=2", ""),
        ({"request": "DELETE /x", **placed("body")}, {"a": 1, "b": 2}, "/x?b=2", '{"a":1}'),
        ({"request": "DELETE /x", "send": {"*": "query"}}, {}, "/x", ""),
        ({"request": "head /x/{a}"}, {"a": 1, "b": True}, "/x/1?b=true", ""),
        ({"request": "POST /x?v=1", **placed("query")}, {"a": "&v=2 #"}, "/x?v=1&a=%26v%3D2%20%23", "{}"),
        (placed("query"), {"a": None, "b": None}, "/x", '{"b":null}'),
        (placed("query"), {"a": [1, 2]}, "/x?a=1&a=2", "{}"),
        (placed("query", separator=","), {"a": [1, 2]}, "/x?a=1%2C2", "{}"),
        (placed("query", name="b"), {"a": 1, "b": 2}, "/x?b=1", '{"b":2}'),
        ({"request": "GET /x/{a}", **placed("path", separator=",")}, {"a": [1, 2]}, "/x/1%2C2", ""),
        (FORM, {"a": {"b": "c&d=e"}, "b": [{"c": [1]}]}, "/x", "a[b]=c%26d%3De&b[0][c][0]=1"),
        (FORM | placed("body", name="a[]"), {"a": [1, 2]}, "/x", "a[]=1&a[]=2"),
        (FORM | placed("body", name="b[own]"), {"a": 1, "b": {"c": 2}}, "/x", "b[own]=1&b[c]=2"),
        (FORM, {"other": 1}, "/x", "other=1"),
        ({"names": "a", **placed("whole_body")}, {"a": [1, {"b": 2}]}, "/x", '[1,{"b":2}]'),
        ({"names": "a", "encoding": "text", **placed("whole_body")}, {"a": "é\n"}, "/x", "é\n"),
        ({"names": "a", "encoding": "form", **placed("whole_body")}, {"a": {"a": {"c": 1}}}, "/x", "a[c]=1"),
    ],
)
def test_each_argument_goes_to_its_one_place(keys, arguments, path, body):
    assert sent(arguments, **keys) == (f"/api{path}", body)


@pytest.mark.parametrize(
    "arguments", [{"a": 1}, {"a": "é &", "b": [1, "x y", None], "c[d]": {"e": []}, "f": []}]
)
def test_without_send_all_arguments_still_go_together(arguments):
    plain = arguments == {"a": 1}
    flat = {"a": ["1"]} if plain else {"a": ["é &"], "b": ["1", "x y", "null"], "c[d]": ['{"e":[]}'], "f": []}
    form = build(operation("DELETE /x/{a}", encoding="form"), arguments, SHOP)
    expected = httpx.Request("DELETE", form.url, data=flat)
    assert (form.content, form.headers["Content-Type"]) == (
        expected.content,
        expected.headers["Content-Type"],
    )
    assert build(operation("GET /x/{a}"), arguments, SHOP).url.params == httpx.QueryParams(flat)
    assert sent({"a": 1}, request="DELETE /x/{a}") == ("/api/x/1", '{"a":1}')


def test_a_multipart_body_has_its_fields_and_files():
    files = [{"filename": "é.txt", "text": "--\r\n"}, {"filename": "b", "base64": "/w\nA="}]
    request = build(operation(**UPLOAD), {"a": files, "b": {"c": 1}}, SHOP)
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + request.content).get_payload()
    assert [(part.get_content_type(), part.get_payload(decode=True)) for part in parts] == [
        ("text/plain", b"1"),
        ("text/plain", b"--\r\n"),
        ("application/octet-stream", b"\xff\0"),
    ]
    assert 'name="a"; filename="é.txt"' in request.content.decode(errors="replace")
    assert b'name="b[c]"\r\n' in request.content


@pytest.mark.parametrize(
    ("keys", "arguments", "cause"),
    [
        *((placed("header"), {"a": text}, "one line of ASCII") for text in ("x\r\nB: 1", "x\n", "é", " x")),
        (placed("header"), {"a": ["x,y"]}, "separates"),
        (placed("header", name="x_team"), {"a": "x"}, "the connection sets"),
        (placed("query", separator="|"), {"a": [{"b": 1}]}, "only text"),
        *((FORM, {"a": {key: 1}}, "has a bracket") for key in ("x][y", "", "x\n", 'x"')),
        (FORM, {"a[x]": 1}, "only letters"),
        (FORM, {" a": 1}, "only letters"),
        (FORM, {"a.x": 1}, "in another way"),
        (FORM, {"_method": "DELETE"}, "method"),
        (placed("body"), {"A": 1}, "in another way"),
        (placed("body", name="owner"), {"owner": 1}, "in another way"),
        (FORM | placed("query", name="force"), {"force": 1}, "in another way"),
        ({"request": "GET /x?mode=read", **placed("query")}, {"Mode": "write"}, "in another way"),
        ({"request": "GET /x?a[own]=me", **placed("query")}, {"a": {"own": "you"}}, "in another way"),
        *(
            (FORM | placed("body", name="b[own]"), {"a": "me", "b": value}, "in another way")
            for value in ({"own": "you"}, {"OWN": {"x": 1}}, "")
        ),
        (FORM | placed("body", name="b[own]"), {"b": {"own": "you"}}, "in another way"),
        ({"names": "a", **placed("whole_body")}, {"a": [], "c": 1}, "the whole body"),
        ({"names": "a", "encoding": "text", **placed("whole_body")}, {"a": 1}, "must be text"),
        *(
            (UPLOAD, {"a": {"filename": name, "text": ""}}, "a filename has")
            for name in ('x"; name="b', "x\r\n", "../x", "..", "")
        ),
        (UPLOAD, {"a": {"filename": "x", "text": "", "contentType": "a/b\r\nC: d"}}, "media type"),
        (UPLOAD, {"a": {"filename": "x", "base64": "é"}}, "not valid"),
        (UPLOAD, {"a": {"filename": "x", "text": "", "base64": ""}}, "either text or base64"),
        (UPLOAD, {"a": "x"}, "either text or base64"),
        (FORM, {"a": [1] * 10_001}, "10,000 fields"),
        (placed("query", separator=","), {"a": [1] * 10_001}, "10,000 fields"),
        ({"request": "GET /x"}, {"a": [1] * 30_000}, "too long"),
        (FORM, {"a": {"k" * 600: 1}}, "longer than 512"),
        (placed("query"), {"a": "x" * 70_000}, "do not fit in a URL"),
        ({"encoding": "form"}, {"k" * 100_000: [1] * 100_000}, "too long"),
    ],
)
def test_what_cannot_be_sent_is_denied_with_its_cause(keys, arguments, cause):
    with pytest.raises(Denied) as denial:
        check(operation(**keys), arguments, SHOP)
    assert denial.value.reason.code == Code.INVALID_ARGUMENTS
    assert cause in denial.value.reason.message


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"send": ["a"]}, "must map"),
        *(({"send": {"a": place}}, "must be one of") for place in ("cookie", None, ["query"], {"name": "b"})),
        ({"send": {"*": "header"}}, "query or body"),
        ({"send": {"c": "query"}, "closed": True}, "not one of the arguments"),
        ({"send": {"forse": "query"}, "names": ["force"]}, "Did you mean force"),
        (placed("query", explode=True), "the keys are"),
        (placed("query", name=1), "must be text"),
        (placed("path"), "has no {a}"),
        ({"request": "GET /x/{a}", **placed("query")}, "only there"),
        ({"request": "GET /x", **placed("body")}, "has no body"),
        ({"request": "GET /x?m=1", **placed("query", name="m")}, "own query"),
        (placed("body", name="b"), "both set b"),
        ({"headers": {"X-A": "1"}, **placed("header", name="x_a")}, "both set"),
        *((placed("header", name=name), "no argument may") for name in ("Host", "content_type", "If-Match")),
        (placed("header", name="X: y"), "not a header name"),
        (placed("header", separator="\n"), "on one line"),
        (placed("body", separator=","), "a separator is only"),
        ({"headers": {"X-A": "per-actor"}}, "only a connection"),
        (placed("file"), "encoding: multipart"),
        (placed("whole_body"), "b needs another place"),
        ({"encoding": "text"}, "must be the whole_body"),
        (UPLOAD | {"headers": {"content-type": "a/b"}}, "multipart body itself"),
        (UPLOAD | {"arguments": {"properties": {"a": {"type": "string"}}}}, "a file is an object"),
        ({"result": {"mask": ["headers.location"]}}, "Link, Location, Retry-After"),
    ],
)
def test_a_mistake_is_refused_on_saving(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        operation(**keys)


@pytest.mark.parametrize(
    ("keys", "arguments"),
    [
        ({"names": ["Do"]}, {"Do": "rebase", "do": "merge"}),
        ({"names": ["sender"], "request": "GET /x"}, {"\u017fender": "boss"}),
        ({"fixed": {"b": "actor"}, **placed("body", name="B")}, {"a": "boss", "b": "ana"}),
        ({"fixed": {"b": "actor"}, **FORM, **placed("body", name="B")}, {"a": "boss", "b": "ana"}),
        ({"names": "a", **placed("whole_body")}, {"a": {"_method": "DELETE"}}),
    ],
)
def test_a_key_that_a_server_could_take_for_another_is_denied(keys, arguments):
    with pytest.raises(Denied, match="many servers"):
        check(operation(**keys), arguments, SHOP)


@pytest.mark.parametrize("template", ["GET /x/.%2{a}/admin", "POST /x/%{a}"])
def test_no_argument_completes_an_escape_in_the_path(template):
    with pytest.raises(ValidationError, match="% escape"):
        operation(template)
    with pytest.raises(Denied, match="% escape"):
        check(OperationDefinition.from_entry({"request": template}), {"a": "e"}, SHOP)
    assert sent({"a": "e"}, request="POST /x%20{a}?q=%25{a}")[0] == "/api/x%20e?q=%25e"
