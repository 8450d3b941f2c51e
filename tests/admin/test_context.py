from django.contrib.auth.models import User

from intents.models import ListVersion, NamedList, Operation

CONFIG = """
lists: [{name: friends, items: [bo]}]
operations: [{name: diary, labels: [private]}]
policies:
  - name: job
    type: intent
    verdicts: {diary: [{when: session.labels.private || actor in lists.friends, verdict: ASK}]}
"""


def test_the_admin_dates_a_list_and_keeps_the_names_that_rules_read(bare_gateway, browse):
    bare_gateway.apply(CONFIG)
    User.objects.create_superuser("boss")
    friends = f"/admin/intents/namedlist/{NamedList.objects.get().pk}"
    page = browse("boss", f"{friends}/change/")
    page.fill("[name=items]", "bo\n\n cy ")
    with page.expect_navigation():
        page.click("[name=_save]")
    assert [version.items for version in ListVersion.objects.order_by("pk")] == [["bo"], ["bo", "cy"]]
    page.goto(f"{friends}/delete/")
    assert "The intent job reads the list friends" in page.inner_text("body")

    page.goto(f"/admin/intents/operation/{Operation.objects.get().pk}/change/")
    page.fill("[name=labels]", "privat")
    with page.expect_navigation():
        page.click("[name=_save]")
    assert "The intent job reads the label private" in page.inner_text("body")
    assert Operation.objects.get().labels == ["private"]
