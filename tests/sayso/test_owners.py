"""`--owner`: several teams apply their files to one gateway."""

import json
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from threading import Barrier

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connection

from audit.models import Event
from intents import catalog, owners
from intents.models import Adjustment, Agent, NamedList, Operation, Ownership, Policy, PolicyVersion
from sayso.config.apply import apply
from sayso.config.export import export
from sayso.config.files import SECTIONS, ConfigError, read

TEAM = """
users: [{name: T-lead, groups: [T-leads]}]
connections: [{name: T, type: http, url: "http://127.0.0.1:9"}]
operations: [{name: T_pay, connection: T, request: POST /pay}, {name: T_look}]
adjustments: [{name: T_pay, description: Pays}]
lists: [{name: T_payees, items: [acme]}]
permissions: [{name: T-may, group: T-leads, operations: [T_pay]}]
policies: [{name: T-job, type: intent, verdicts: {T_pay: ASK, T_look: ALLOW}}]
agents: [{name: T-bot, intent: T-job}]
notifiers: [{name: T-chat, credential: SAYSO_CREDENTIAL_CHAT}]
"""
API = 'connections: [{name: api, type: http, url: "http://127.0.0.1:9"}]\n'
LEAST = "lists: [{name: least}]"


def team(name):
    return TEAM.replace("T-", f"{name}-").replace("T_", f"{name}_").replace(": T,", f": {name},")


@pytest.fixture
def sayso(database, tmp_path):
    def sayso(text, *flags, command=("apply",)):
        (tmp_path / "team.yaml").write_text(text)
        out = StringIO()
        call_command(*command, tmp_path / "team.yaml", *flags, stdout=out, stderr=out)
        return out.getvalue()

    return sayso


@pytest.fixture
def refused(sayso):
    def refused(*arguments, **options):
        before = state()
        with pytest.raises(CommandError) as error:
            sayso(*arguments, **options)
        assert state() == before
        return str(error.value)

    return refused


@pytest.fixture
def imports(sayso):
    def imports(*names, flags=(), run=sayso, **arguments):
        query = [{"name": name, "in": "query", "schema": {"type": "string"}} for name in arguments]
        paths = {f"/{name}": {"post": {"operationId": name, "parameters": query}} for name in names}
        document = json.dumps({"openapi": "3.0.3", "paths": paths})
        return run(document, *flags, command=("import-openapi", "api"))

    return imports


def state():
    return export(), sorted(Ownership.objects.values_list("kind", "key", "owner")), Event.objects.count()


def owner(model, name):
    return owners.owner_of(model.objects.get(**{"username" if model is User else "name": name}))


@pytest.mark.on_postgres
def test_each_owner_exports_and_prunes_only_their_own(sayso):
    sayso(team("free"))
    unowned = export()
    sayso(team("red"), "--owner", "red")
    sayso(team("blue"), "--owner", "blue", "--prune")
    red, blue = export("red"), export("blue")
    assert all(f"{section}:" in red for section in SECTIONS if section != "tests")
    assert "blue" not in red and "free" not in red
    before = state()
    assert "Nothing to change" in sayso(red, "--owner", "red", "--prune")
    assert state() == before

    output = sayso(LEAST, "--owner", "red", "--prune")
    assert output.count("deleted ") == 9 and "released user red-lead, which belonged to red" in output
    assert (export("red"), export("blue")) == ("lists:\n  - name: least\n", blue)
    assert set(unowned.splitlines()) <= set(export().splitlines())
    assert Ownership.objects.filter(owner="red").count() == 1


def test_adopting_is_reported_and_audited_and_changes_no_definition_or_version(sayso):
    sayso(team("red"))
    before, definition = state(), catalog.definition_of("red_pay", None)
    checked = sayso(team("red"), "--owner", "red", "--check")
    assert checked.count("adopted ") == 10 and state() == before
    assert "adopted policy red-job, which had no owner" in sayso(team("red"), "--owner", "red")
    assert (export(), catalog.definition_of("red_pay", None)) == (before[0], definition)
    assert PolicyVersion.objects.count() == 1
    events = Event.objects.order_by("pk")[before[2] :]
    assert [each.kind for each in events] == ["config.owner_changed"] * 10
    assert "policy:red-job" in {each.subject for each in events}


@pytest.mark.parametrize(
    "text",
    [
        "users: [{name: red-lead, groups: [red-leads, blue-leads]}]",
        "users: [{name: red-lead}]",
        'connections: [{name: red, type: http, url: "http://127.0.0.1:8"}]',
        "operations: [{name: red_look, description: Mine}]",
        "adjustments: [{name: red_pay, description: Mine}]",
        "adjustments: [{name: red_look, description: Mine}]",
        "adjustments: [{name: red_to_come, description: Mine}]",
        "lists: [{name: red_payees}]",
        "permissions: [{name: red-may, group: blue-leads, operations: [red_pay]}]",
        "policies: [{name: red-job, type: guardrail}]",
        "agents: [{name: red-bot, intents: [red-job]}]",
        "notifiers: [{name: red-chat, credential: SAYSO_CREDENTIAL_MINE}]",
    ],
)
def test_another_owners_entry_is_never_overwritten(sayso, refused, text):
    sayso(team("red"), "--owner", "red")
    assert "which belongs to red" in refused(f"{text}\n---\n{LEAST}", "--owner", "blue")


@pytest.mark.on_postgres
def test_an_identical_entry_is_accepted_and_stays_with_its_owner(sayso):
    sayso(team("red"), "--owner", "red")
    before = state()
    output = sayso(team("red"), "--owner", "blue", "--prune")
    assert output.count("It stays theirs") == 10 and "Nothing to change" in output
    assert state() == before


@pytest.mark.on_postgres
@pytest.mark.parametrize("flags", [("--owner", "blue"), ()])
@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("agents: [{name: it, intent: red-job}]", "the agent it"),
        ("agents: [{name: it, intents: [red-job]}]", "the agent it"),
        ("operations: [{name: it, connection: red, request: GET /}]", "the operation it"),
        ("policies: [{name: it, type: intent, verdicts: {red_look: ASK}}]", "the policy it"),
        ("permissions: [{name: it, group: any, operations: [red_look]}]", "the permission it"),
        (
            "policies: [{name: it, type: guardrail, verdicts: "
            "{'*': [{when: 'actor in lists.red_payees', verdict: DENY}]}}]",
            "red_payees",
        ),
    ],
)
def test_prune_stops_at_what_an_entry_of_others_needs(sayso, refused, text, needs, flags):
    sayso(team("red"), "--owner", "red")
    sayso(text, *flags)
    assert needs in refused(LEAST, "--owner", "red", "--prune")


@pytest.mark.parametrize(
    ("kind", "brought"),
    [("type: sql, url: 'sqlite:///shop.db'", "shop_query"), ("type: git, url: /srv/shop.git", "read_file")],
)
def test_prune_keeps_a_connection_whose_operation_an_entry_of_others_names(sayso, refused, kind, brought):
    sayso(f"connections: [{{name: shop, {kind}}}]", "--owner", "red")
    sayso(f"policies: [{{name: it, type: intent, verdicts: {{{brought}: ASK}}}}]", "--owner", "blue")
    assert "the policy it, which belongs to blue" in refused(LEAST, "--owner", "red", "--prune")
    other = "connections: [{name: other, type: git, url: /srv/other.git}]"
    if brought == "read_file":  # any git connection brings it
        assert "deleted connection shop" in sayso(other, "--owner", "red", "--prune")


def test_a_starter_intent_that_another_owners_agent_uses_does_not_block_pruning(sayso, imports):
    sayso(f"{API}{LEAST}", "--owner", "platform")
    imports("pay")
    sayso("agents: [{name: bot, intent: api-tools}]", "--owner", "blue")
    assert "deleted list least" in sayso(API, "--owner", "platform", "--prune")
    assert owner(Policy, "api-tools") == "platform"


def test_a_guardrail_that_names_an_operation_does_not_keep_it(sayso):
    sayso(team("red"), "--owner", "red")
    sayso("policies: [{name: never, type: guardrail, verdicts: {red_pay: DENY}}]", "--owner", "security")
    assert "deleted operation red_pay" in sayso(LEAST, "--owner", "red", "--prune")


def test_entries_are_handed_over_or_given_up(sayso, refused):
    sayso(team("red"), "--owner", "red")
    sayso(team("green"), "--owner", "green")
    bot = "agents: [{name: red-bot, intent: red-job, description: Ours}]"
    assert "belongs to red" in refused(bot, "--owner", "blue", "--take-from", "green")
    assert "took agent red-bot from red" in sayso(bot, "--owner", "blue", "--take-from", "red")
    assert (owner(Agent, "red-bot"), owner(Policy, "red-job")) == ("blue", "red")
    assert "belongs to blue" in refused(team("red"), "--owner", "red")
    assert "other owners' entries too" in refused(bot, "--take-from", "blue", "--prune")
    assert "released agent red-bot, which belonged to blue" in sayso(bot, "--take-from", "blue")
    assert "nothing to take" in sayso(bot, "--take-from", "blue")
    assert owners.names() == ["green", "red"]


def test_an_adjustment_and_its_operation_hold_each_other_between_owners(sayso, refused):
    sayso(team("red"), "--owner", "red")
    adjustment = "adjustments: [{name: red_pay, description: Pays}]"
    sayso(adjustment, "--owner", "blue", "--take-from", "red")
    assert "the adjustment red_pay, which belongs to blue" in refused(LEAST, "--owner", "red", "--prune")
    assert "the operation red_pay, which belongs to red" in refused(LEAST, "--owner", "blue", "--prune")
    for name in ("red", "blue"):
        assert "Nothing to change" in sayso(export(name), "--owner", name, "--prune")


@pytest.mark.parametrize(("entry", "name"), [("operations: [{name: pay}]\n", "pay"), (API, "api_pay")])
def test_nobody_adopts_what_another_owners_adjustment_changes(sayso, refused, entry, name):
    adjustment = f"adjustments: [{{name: {name}, effect: read}}]"
    sayso(entry)
    sayso(adjustment, "--owner", "blue")
    assert f"the adjustment {name}, which belongs to blue, changes it" in refused(entry, "--owner", "red")
    sayso(entry + adjustment, "--owner", "red", "--take-from", "blue")
    assert owner(Adjustment, name) == "red"


def test_without_the_flag_anything_changes_with_a_warning_and_keeps_its_owner(sayso):
    sayso(team("red"), "--owner", "red")
    assert "belongs to" not in sayso(export(), "--prune")
    output = sayso("lists: [{name: red_payees, items: [bolt]}]")
    assert "warning: This changes the list red_payees, which belongs to red" in output
    assert owner(NamedList, "red_payees") == "red"
    out, err = StringIO(), StringIO()
    call_command("export", stdout=out, stderr=err)
    assert out.getvalue() == export() and "entries of red" in err.getvalue()
    assert "This changes the agent red-bot, which belongs to red" in sayso(LEAST, "--prune")
    assert list(Ownership.objects.values_list("kind", flat=True)) == ["auth.user"]


@pytest.mark.parametrize("name", ["", " ", "red ", "a/b", "réd", "red\n", "a\0", "x" * 129])
def test_an_odd_name_is_refused_and_never_taken_for_no_flag(sayso, refused, name):
    sayso(LEAST)
    assert "An owner's name is" in refused("lists: [{name: other}]", "--owner", name, "--prune")
    assert "An owner's name is" in refused(LEAST, "--take-from", name)
    with pytest.raises(CommandError, match="An owner's name is"):
        call_command("export", "--owner", name)


def test_exporting_for_an_unknown_owner_is_an_error(sayso):
    sayso(LEAST, "--owner", "payments")
    with pytest.raises(CommandError, match=r"No entry belongs to paymnets.*payments"):
        call_command("export", "--owner", "paymnets")


@pytest.mark.on_postgres
def test_what_is_imported_belongs_to_the_connections_owner(sayso, refused, imports):
    files = API + "adjustments: [{name: api_pay, description: Pays}]\n"
    sayso(files, "--owner", "red")
    assert "belongs to red" in imports("pay", flags=["--owner", "blue"], run=refused)
    assert "belongs to" not in imports("pay", flags=["--owner", "red"])
    assert "What is new is theirs too" in imports("pay", "look", page=1)
    assert {owner(Operation, "api_pay"), owner(Operation, "api_look"), owner(Policy, "api-tools")} == {"red"}
    assert "Nothing to change" in sayso(export("red"), "--owner", "red", "--prune")

    files += "agents: [{name: bot, intent: api-tools}]"
    assert "deleted" not in sayso(files, "--owner", "red", "--prune")
    assert "took operation api_look from red" in sayso(files, "--owner", "blue", "--take-from", "red")
    assert (owners.names(), owner(Adjustment, "api_pay")) == (["blue"], "blue")

    owners.set_owner(Operation.objects.get(name="api_look"), "green", "ana")
    assert "Skipped" in imports("look", flags=["--owner", "blue"])
    assert "page" in export("green")
    assert "This changes the operation api_look, which belongs to green" in imports("look")


def test_adopting_a_connection_adopts_its_imports_but_never_in_order_to_prune_them(sayso, imports):
    sayso(API)
    imports("pay", "look")
    assert "adopted operation api_look" in sayso(API, "--owner", "red", "--prune", "--check")
    imported = Operation.objects.get(name="api_pay").imported
    one = f"operations: [{{name: api_pay, connection: api, request: POST /pay, imported: '{imported}'}}]"
    assert "deleted" not in sayso(API + one, "--owner", "red", "--prune")
    assert (owner(Operation, "api_look"), owner(Policy, "api-tools")) == ("", "")


@pytest.mark.on_postgres
def test_of_two_owners_who_apply_at_once_one_gets_every_entry(sayso, tmp_path):
    sayso(team("red"))
    together = Barrier(2)

    def run(name):
        file = tmp_path / f"{name}.yaml"
        file.write_text(team("red").replace("acme", name))
        entries = read([file])
        together.wait()
        try:
            apply(entries, "ana", owner=name)
        except ConfigError as error:
            return str(error)
        finally:
            connection.close()
        return ""

    with ThreadPoolExecutor(2) as threads:
        faults = sorted(threads.map(run, ["one", "two"]))
    (winner,) = owners.names()
    assert faults[0] == "" and f"belongs to {winner}" in faults[1]
    assert NamedList.objects.get().items == [winner]
