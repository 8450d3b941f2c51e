import json

import pytest
from playwright.sync_api import expect

from intents.models import Connection, Operation, Policy
from sayso.config.openapi.operations import import_openapi
from tests.harness.accessibility import assert_accessible
from tests.openapi.documents import SHOP, operation

PATHS = {f"/things/{n}": {"post": operation(f"make{n}", summary="<b>Makes</b> it")} for n in range(60)}


@pytest.mark.any_stack
def test_an_admin_uploads_a_document_and_finds_its_operations_in_an_intent(gateway, root, browse):
    def upload(content, button):
        page.get_by_label("Document").set_input_files({"name": "a", "mimeType": "a/b", "buffer": content})
        page.get_by_role("button", name=button).click()

    page = browse("root", root.url(Connection.objects.get(name="shop")))
    page.get_by_role("link", name="Import from OpenAPI").click()
    upload(b"a: b", "Import")
    expect(page.locator(".errorlist:visible")).to_contain_text("cannot be read")
    upload(b" " * 3_000_000, "Import")
    expect(page.locator("#too-large:visible")).to_contain_text("sayso import-openapi shop FILE")
    document = json.dumps({"openapi": "3.0.0", "paths": PATHS | {"/<i>": {"get": {}}}}).encode()
    upload(document, "Only check")
    expect(page.locator(".warnings")).to_contain_text("GET /<i>")
    assert not Operation.objects.exclude(imported="").exists()
    upload(document, "Import")
    expect(page.get_by_text("61 changes")).to_be_visible()
    assert_accessible(page)

    intent = Policy.objects.get(name="shop-tools")
    page.goto(root.url(intent))
    assert page.locator("[data-key^=shop_make]").count() == 0
    for name in ("shop_make7", "shop_make58"):
        page.get_by_label("Find an operation").fill(name)
        page.get_by_role("group", name=name, exact=True).get_by_text("DENY").first.click()
    expect(page.get_by_role("group", name="shop_make58")).to_contain_text("<b>Makes</b> it")
    assert_accessible(page)
    page.locator("[name=_continue]").click()
    expect(page.locator("[data-key^=shop_make]:not([data-found])")).to_have_count(2)
    intent.refresh_from_db()
    assert intent.verdicts == {"tag:shop.writes": "ASK", "shop_make7": "DENY", "shop_make58": "DENY"}


def test_the_upload_and_the_search_need_their_permissions(company, staff, root):
    shop, git = Connection.objects.get(name="shop"), Connection.objects.filter(type="git").first()
    lesser = staff("lesser", "view_connection", "change_connection", "add_operation", "view_policy")
    assert lesser.post(f"/admin/intents/connection/{shop.pk}/import/").status_code == 403
    assert lesser.get("/admin/intents/policy/search/?text=a").status_code == 403
    assert root.get(f"/admin/intents/connection/{git.pk}/import/").status_code == 404


def test_the_keys_of_an_adjustment_cannot_be_edited(company, root):
    document = json.dumps({"openapi": "3.0.0", "paths": SHOP}).encode()
    import_openapi(Connection.objects.get(name="shop"), document, "ana")
    keys = "resource: [a, b], fixed: {sender: actor}, idempotent: true, effect: read, facts: [], link: ''"
    adjustment = f"adjustments: [{{name: shop_pay, {keys}}}]"
    company.apply(adjustment)
    row = Operation.objects.get(name="shop_pay")
    assert root.get(root.url(row)).text.count("The adjustment shop_pay sets this") == 6
    root.save(row, {"resource": "edited", "fixed": "", "description": "Mine"})
    row.refresh_from_db()
    assert (row.resource, row.fixed, row.description) == (["a", "b"], {"sender": "actor"}, "Mine")
    assert company.apply(adjustment).changes == []
