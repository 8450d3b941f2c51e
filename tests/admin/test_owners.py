"""The admin warns before someone changes an entry that has an owner."""

import pytest
from django.contrib.auth.models import Group, User
from django.urls import reverse

from intents import owners
from intents.models import Agent, Connection, NamedList, Operation, Ownership, Permission, Policy
from sayso.config.apply import apply
from sayso.config.files import MODELS, read
from tests.sayso.test_owners import team

WARNING = "belongs to red, whose next sayso apply may undo"


@pytest.fixture
def red(database, tmp_path):
    def red(text, owner="red"):
        (tmp_path / "red.yaml").write_text(text)
        apply(read([tmp_path / "red.yaml"]), "ana", owner=owner)

    red(team("red"))
    return red


@pytest.mark.on_postgres
def test_every_list_form_and_deletion_names_the_owner(red, root):
    for model in (*MODELS.values(), User):
        row, listing = owners.rows_of(model, "red").first(), root.url(model, "changelist")
        assert '<td class="field-owner_column">red</td>' in root.get(listing, {"owner": "red"}).text
        assert not root.get(listing, {"owner": "blue\0"}).context["cl"].result_count
        assert WARNING in root.get(root.url(row)).text
        assert WARNING in root.get(root.url(row, "delete")).text
        assert WARNING in root.post(listing, {"action": "delete_selected", "_selected_action": row.pk}).text
        assert root.consequences(row) == []  # nothing was edited


def test_without_an_owner_nothing_is_said(company, root):
    assert "owner" not in root.get(root.url(Policy, "changelist")).text
    assert "belongs to" not in root.get(root.url(Policy.objects.first())).text


def test_an_edit_must_be_confirmed_and_keeps_the_owner_and_the_name(red, root):
    row = NamedList.objects.get()
    assert WARNING in root.consequences(row, items="bolt")[0]
    assert NamedList.objects.get().items == ["acme"]
    assert root.save(row, items="bolt", name="renamed") == {}
    row.refresh_from_db()
    assert (row.name, row.items, owners.owner_of(row)) == ("red_payees", ["bolt"], "red")


def test_a_change_of_only_an_agents_list_of_intents_must_be_confirmed(red, root):
    red("policies: [{name: more, type: intent}]\nagents: [{name: red-bot, intents: [red-job, more]}]")
    assert WARNING in root.consequences(Agent.objects.get(), intents=[Policy.objects.get(name="more").pk])[0]


def test_of_a_user_only_what_a_file_sets_must_be_confirmed(red, root):
    user, group = User.objects.get(username="red-lead"), Group.objects.get()
    assert WARNING in root.consequences(user, groups=[])[0]
    assert WARNING in root.consequences(group, members=[])[0]
    assert root.consequences(group, members=list(User.objects.values_list("pk", flat=True))) == []
    assert root.consequences(user, is_active=[]) == []


def test_deleting_a_group_warns_of_what_goes_with_it_and_leaves_no_mark_behind(red, root):
    page = root.get(root.url(Group.objects.get(), "delete")).text
    assert f"permission red-may {WARNING}" in page and f"user red-lead {WARNING}" in page
    root.act("delete_selected", Group.objects.get())
    root.act("delete_selected", Agent.objects.get())
    assert not Permission.objects.exists()
    assert not Ownership.objects.filter(kind__in=["intents.permission", "intents.agent"]).exists()


def test_restoring_a_version_must_be_confirmed_even_if_it_loosens_nothing(red, root):
    red("policies: [{name: red-job, type: intent, verdicts: {red_pay: ALLOW, red_look: ALLOW}}]")
    url = root.url(Policy.objects.get(), "history")
    page = root.post(url, {"restore": 1, "seen": 2}, follow=True).text
    assert WARNING in page and "Restore anyway" in page and Policy.objects.get().current.number == 2
    root.post(url, {"restore": 1, "seen": 2, "confirmed": "yes"})
    assert (Policy.objects.get().current.number, owners.owner_of(Policy.objects.get())) == (3, "red")


def test_the_pages_for_suggestions_and_imports_warn(red, root):
    assert WARNING in root.get(reverse("admin:suggestions", args=[Policy.objects.get().pk])).text
    assert WARNING in root.get(reverse("import-openapi", args=[Connection.objects.get().pk])).text


def test_a_change_to_where_an_argument_is_sent_must_be_confirmed(red, root):
    red(
        "operations: [{name: move, connection: red, request: POST /move, send: {memo: query},"
        " arguments: {properties: {memo: {type: string}}}}]",
        owner=None,
    )
    (line,) = root.consequences(
        Operation.objects.get(name="move"), send='{"memo": {"in": "body", "name": "to"}}'
    )
    assert line.startswith('Where move sends memo: query → {"in": "body", "name": "to"}')
