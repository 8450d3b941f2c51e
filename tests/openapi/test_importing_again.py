import pytest
from django.core.management import CommandError

from intents.models import Operation
from sayso.config.export import export
from tests.openapi.documents import PAY, SHOP, TEXT, operation, parameter

PATH = "/payees/{payee}"
WIDER = operation("pay", body={"properties": {"amount": TEXT, "sender": TEXT, "note": TEXT}})


@pytest.mark.on_postgres
def test_the_same_document_changes_nothing_and_a_check_saves_nothing(imports):
    assert "created operation api_pay" in imports(SHOP, "--check")
    assert not Operation.objects.exists()
    imports(SHOP)
    assert imports(SHOP) == "Nothing to change.\n"


def test_a_changed_schema_is_followed_and_other_edits_are_kept(imports):
    imports(SHOP)
    Operation.objects.update(description="Mine", tags=["mine"], request="POST /v2/{payee}")
    assert "updated operation api_pay (changed argument 'amount')" in imports({PATH: {"post": WIDER}})
    row = Operation.objects.get(name="api_pay")
    assert (row.description, row.tags, row.request) == ("Mine", ["mine"], "POST /v2/{payee}")
    assert row.arguments["properties"] == {"payee": TEXT, "amount": TEXT, "sender": TEXT}
    assert row.send == {"payee": "path", "amount": "body", "sender": "body"}


@pytest.mark.parametrize("path", ["/payees", PATH])
def test_new_arguments_are_held_back_until_the_operation_is_imported_afresh(imports, path):
    imports({path: {"get": operation("look")}})
    before = export()
    wider = {path: {"get": operation("look", parameter("X-Org", "header"), parameter("all", required=True))}}
    for _ in range(2):
        assert "held back: 'X-Org', 'all' (required). To take them, delete" in imports(wider)
        assert export() == before
    Operation.objects.all().delete()
    assert "held back" not in imports(wider)
    assert Operation.objects.get().send["X-Org"] == "header"


def test_edited_arguments_are_kept(imports):
    imports(SHOP)
    row = Operation.objects.get(name="api_pay")
    row.arguments["properties"]["amount"]["maximum"] = 5
    row.save()
    assert "were edited, and are kept" in imports({PATH: {"post": WIDER}})
    assert Operation.objects.values_list("arguments", "send").get(pk=row.pk) == (row.arguments, row.send)


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ({PATH: {"delete": operation("look")}}, "changed the method or path"),
        ({"/admin/{payee}": {"post": PAY}}, "changed the method or path"),
        (
            {PATH: {"post": operation("pay", body={}, media="application/merge-patch+json")}},
            "changed the type of its body",
        ),
        # The body's `sender` would get another name, and so escape `fixed` and the rules.
        (
            {PATH: {"post": {**PAY, "parameters": [parameter("sender")]}}},
            "sends the argument sender in another",
        ),
    ],
)
def test_an_operation_never_becomes_another_request(imports, paths, cause):
    imports(SHOP)
    before = export()
    assert cause in imports(paths)
    assert export() == before


def test_a_part_may_be_imported_at_a_time_and_the_later_part_gets_no_tags(imports):
    imports(SHOP, "--only", "loo*")
    output = imports(SHOP, "--only", "POST /payees/*")
    assert "api_pay is new" in output and "api_look" not in output
    assert dict(Operation.objects.values_list("name", "tags")) == {
        "api_look": ["api", "api.reads"],
        "api_pay": [],
    }
    assert "does not have api_look" in imports({PATH: {"post": PAY}})
    with pytest.raises(CommandError, match="matches 'lok'"):
        imports(SHOP, "--only", "pay", "--only", "lok")


def test_an_operation_written_by_hand_is_left_alone(imports, files):
    files.apply("operations: [{name: api_pay, connection: api, request: POST /pay}]")
    assert "written by hand" in imports(SHOP)
    assert Operation.objects.get(name="api_pay").arguments == {}
    assert Operation.objects.get(name="api_look").tags == ["api", "api.reads"]
