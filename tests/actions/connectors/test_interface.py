import re
import subprocess
import sys
from dataclasses import fields

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.html import strip_tags

from actions.connectors.base import NoConnector
from actions.connectors.git.connector import GitConnector
from actions.connectors.previews import Table
from actions.connectors.protocol import Failed
from actions.models import Action
from actions.worker import execution
from approvals.display import previews
from audit.canonical import canonical
from intents import connection_types
from intents.engine.definitions import ConnectionDefinition, OperationDefinition
from intents.engine.reasons import Code, Reason
from intents.entries import fields_of
from intents.models import Connection, Operation
from sayso.monitoring import doctor
from tests.approvals.scenes import price
from tests.harness.gateway import outcome
from tests.harness.processes import environment


class Prices(NoConnector):
    type = "prices"

    def preview(self, definition, arguments):
        return Table("Changes", [{"item": item, "price": 0} for item in arguments["items"]])


class Clumsy(NoConnector):
    type = "clumsy"

    def preview(self, definition, arguments):
        return Table("Changes", [5])

    def evidence(self, operation, **facts):
        raise KeyError("receipt")

    def run(self, job):
        job.record_receipt("half")
        return Failed(Reason(Code.INVALID_ARGUMENTS, "It stopped halfway."))


class LongName(NoConnector):
    type = "warehouse"


class SecondGit(GitConnector):
    type = "git2"


def test_a_connection_whose_connector_is_gone_is_refused_and_never_taken_for_http(gateway, shop):
    Connection.objects.filter(name="shop").update(type="gone")
    agent = gateway.session()
    for action in (agent.submit("get_item", {"item": "tea"}), price(agent)):
        assert outcome(action) == ("denied", "unknown_operation")
        assert "No connector of the type gone" in action["reason"]["message"]
    assert not shop.received
    assert ("FAIL", "connection shop") in [finding[:2] for finding in doctor.examine()]
    for row in (Connection.objects.get(name="shop"), Operation.objects.get(name="get_item")):
        with pytest.raises(ValidationError, match="no connector of the type gone"):
            row.clean()


def action_on(kind, arguments, operation=None):
    definition = {"operation": operation or {"name": "act"}, "connection": {"name": "it", "type": kind}}
    return Action(definition_text=canonical(definition), envelope_text=canonical({"arguments": arguments}))


def test_a_worker_without_the_connector_sends_nothing(remote):
    connector, job = action_on("gone", {}).connector, remote.job()
    assert connector.check(job).reason.code == connector.run(job).reason.code == "unknown_operation"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nowhere.Connector", "cannot be loaded"),
        ("actions.connectors.base.Connector", "abstract method.* .?run"),
        ("builtins.dict", "is not a subclass"),
        ("actions.connectors.http.connector.HttpConnector", "Two connectors have the type http"),
        (f"{__name__}.LongName", "at most 8 characters"),
        (f"{__name__}.SecondGit", "already brings propose_patch"),
    ],
)
def test_a_wrong_entry_in_the_setting_is_named(settings, path, cause):
    settings.CONNECTORS = [*settings.CONNECTORS, path]
    with pytest.raises(ImproperlyConfigured, match=cause):
        connection_types.installed()


def test_a_table_is_drawn_escaped_beside_the_arguments(settings):
    settings.CONNECTORS = [f"{__name__}.Prices"]
    shown = previews.arguments_and_preview(action_on("prices", {"items": ["tea", "<img src=x>"]}))
    assert len(re.findall("<tr>", shown["preview"])) == 3
    assert "&lt;img src=x&gt;" in shown["preview"]
    assert shown["arguments"] == {"items": ["tea", "<img src=x>"]}


def test_arguments_that_trip_a_preview_are_still_shown(settings):
    settings.CONNECTORS = [f"{__name__}.Prices"]
    assert previews.arguments_and_preview(action_on("prices", {"items": 5})) == {"arguments": {"items": 5}}


@pytest.mark.parametrize(
    ("kind", "receipt", "words"),
    [
        ("git", "c0ffee", "The commit c0ffee"),
        ("git", "", "A commit that names the action fix-1"),
        ("http", "sent", "PUT /items/tea with the Idempotency-Key {uuid}"),
        ("mcp", "sent", "The action fix-1"),
    ],
)
def test_each_connector_says_what_to_look_for_after_an_unknown_outcome(kind, receipt, words):
    action = action_on(kind, {"item": "tea"}, {"name": "act", "request": "PUT /items/{item}"})
    action.action_id, action.receipt = "fix-1", receipt
    assert strip_tags(previews.evidence(action)) == words.format(uuid=action.uuid)


@pytest.mark.parametrize(
    ("model", "definition"), [(Connection, ConnectionDefinition), (Operation, OperationDefinition)]
)
def test_a_definition_has_the_keys_and_defaults_of_its_model(model, definition):
    """Stored definitions leave defaults out, so the two must agree on them."""
    only_from_connectors = {"inspected", "inspected_facts"}
    assert {each.name for each in fields(definition)} - only_from_connectors == set(fields_of(model))
    assert model().as_definition() == definition()


def test_the_mcp_sdk_and_the_sql_parser_are_not_loaded_until_they_are_needed():
    script = (
        "import sys, django; django.setup(); import sayso.urls, actions.worker.execution\n"
        "from intents.connection_types import installed\n"
        "print(*installed(), 'mcp' in sys.modules, 'sqlglot' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.stdout == "http git mcp sql False False\n", done.stderr


def test_a_connector_that_cannot_describe_an_action_leaves_its_card_usable(settings):
    settings.CONNECTORS = [f"{__name__}.Clumsy"]
    action = action_on("clumsy", {"items": 5})
    action.action_id = "fix-1"
    assert previews.arguments_and_preview(action) == {"arguments": {"items": 5}}
    assert strip_tags(previews.evidence(action)) == "The action fix-1"


def test_a_failure_keeps_its_count_whatever_code_the_connector_gives(gateway, monkeypatch):
    action = Action.objects.get(action_id=price(gateway.session())["actionId"])
    # Approved behind the server's back, so that this process's connector is the one to run it.
    Action.objects.update(state="approved")
    ben = User.objects.get(username="ben")
    action.decisions.create(person=ben, choice="approve", digest=action.digest)
    monkeypatch.setitem(connection_types.installed(), "http", Clumsy())
    execution.advance(action.pk)
    action.refresh_from_db()
    assert (action.state, action.reason_code, action.counted) == ("failed", "invalid_arguments", True)
