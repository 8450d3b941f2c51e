"""What a reviewer sees of a change to a database."""

import pytest
from playwright.sync_api import expect

from tests.approvals.scenes import button, card_of, state_of
from tests.sql.databases import only_on

pytestmark = [pytest.mark.any_stack, only_on("sqlite")]
PHONE = {"width": 375, "height": 800}


def test_it_leads_with_the_effect_and_marks_the_cells_that_change(connect, browse, store):
    analyst = connect("ASK")
    delete = analyst.propose("DELETE FROM orders WHERE status = 'old'")
    update = analyst.propose("UPDATE customers SET email = lower(name) || '@example.org'")
    nothing = analyst.propose("DELETE FROM orders WHERE id = 99")
    later = analyst.propose("UPDATE orders SET total = iif(date() > '2999', 0, total) WHERE id = 3")
    page = browse("ben")

    for action, sentence in (
        (delete, "Deletes 2 rows of orders, and 3 of order_items by cascade"),
        (update, "Updates 2 rows of customers"),
        (nothing, "Changes no rows"),
    ):
        expect(card_of(page, action).locator(".effect")).to_have_text(sentence)
    expect(card_of(page, delete).locator("tr.removed")).to_have_count(5)
    expect(card_of(page, later).locator("td").nth(1)).to_have_text("total30 set when it runs")
    card = card_of(page, update)
    expect(card.locator("td del")).to_have_text(["ines@example.com", "NULL"])
    expect(card.locator("td ins")).to_have_text(["ines@example.org", "omar@example.org"])
    button(card, "Approve").click()
    expect(state_of(card)).to_have_text("Succeeded")
    expect(card.locator(".changed-rows h3")).to_contain_text("2 rows updated Previewed")
    assert store.rows("SELECT email FROM customers WHERE id = 2") == [("omar@example.org",)]


def test_a_large_change_says_that_it_is_a_sample_and_stays_text_on_a_phone(connect, browse, store):
    store.script(f'CREATE TABLE "<i>log" (id $KEY, "<b>note" text, {", ".join(f"c{n}" for n in range(20))})')
    action = connect("ASK").propose(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200) "
        'INSERT INTO "<i>log" ("<b>note") SELECT ? FROM n',
        ["<img src=x>" + "w" * 70],
    )
    page = browse("ben", action["reviewUrl"], viewport=PHONE)

    rows = page.locator(".changed-rows")
    expect(rows).to_contain_text("This is a sample: 20 of the 1,200 rows")
    expect(rows.locator("tr.added").first).to_contain_text("<b>note<img src=x>")
    expect(page.locator(".card").locator("img, b, i")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
