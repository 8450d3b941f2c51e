import json

import pytest

from intents.models import Operation
from tests.mcp.upstream import said

pytestmark = pytest.mark.any_stack

KEY = {"name": "deploy", "secret": "hush"}


def adjust(**keys):
    operation = Operation.objects.get()
    vars(operation).update(keys)
    operation.clean()
    operation.save()


def test_a_tool_gets_its_fixed_argument(upstream, import_tools, bare_gateway):
    import_tools("up")
    adjust(fixed={"text": "'from ' + actor"})
    assert bare_gateway.session("noter").run("up_note", {})["state"] == "succeeded"
    assert upstream.calls[0]["arguments"] == {"text": "from ana"}
    adjust(arguments={"properties": {"text": {}}, "additionalProperties": True})
    forged = bare_gateway.session("noter").run("up_note", {"Text": "from ben"})
    assert (forged["reason"]["code"], len(upstream.calls)) == ("invalid_arguments", 1)
    with pytest.raises(Exception, match="author is not one of the arguments"):
        adjust(fixed={"author": "actor"})


def test_a_mask_also_covers_the_text_that_repeats_the_structured_content(upstream, import_tools, note):
    import_tools("up")
    adjust(result={"mask": ["structuredContent.secret"]})
    left = {"name": "deploy", "secret": "[masked]"}
    for upstream.reply in (said("It is hush", structuredContent=KEY), said(json.dumps(KEY))):
        assert note()["result"] == said(json.dumps(left), structuredContent=left)["result"]
    upstream.reply = said("It is hush")
    result = note()["result"]
    assert (result["content"], "withheld" in result["notices"][0]) == ([], True)
    upstream.reply = {"result": {"content": []}}
    assert note()["result"] == {"content": []}
    for code in (-32602, -32603):
        upstream.reply = {"error": {"code": code, "message": "It is hush"}}
        action = note()
        assert f"(error {code})" in action["reason"]["message"] and "hush" not in str(action)
