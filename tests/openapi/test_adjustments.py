import pytest

from actions.connectors.mcp.listing import tools_of
from intents.models import Adjustment, Connection, Operation
from sayso.config.export import export
from sayso.config.files import ConfigError
from sayso.config.import_tools import import_tools
from tests.harness.database import wipe
from tests.openapi.documents import NUMBER, TEXT, operation, parameter

ADJUSTMENT = """
adjustments: [{name: api_pay, resource: "senders/{sender}", spends: {euros: amount}}]
policies:
  - {name: cap, type: guardrail, verdicts: {api_pay: [{when: "session.totals.euros > 9", verdict: DENY}]}}
"""
ADJUSTED = (["senders/{sender}"], {"euros": "amount"})
ARGUMENTS = {"amount": NUMBER, "sender": TEXT}


class Source:
    """Offers `look` and `pay`, through one of the two importers."""

    def __init__(self, kind, files, imports):
        self.kind, self.files, self.imports = kind, files, imports
        self.apply()

    def apply(self, text="", **options):
        connection = f'connections: [{{name: api, type: {self.kind}, url: "http://127.0.0.1:9"}}]\n'
        return self.files.apply(connection + text, **options)

    def run(self, **more):
        schema = {"type": "object", "properties": ARGUMENTS | more}
        if self.kind == "http":
            return self.imports(
                {f"/{name}": {"post": operation(name, body=schema)} for name in ("look", "pay")}
            )
        tools = tools_of([{"name": name, "inputSchema": schema} for name in ("look", "pay")], "api")
        return " ".join(import_tools(Connection.objects.get(), tools, "ana").warnings)


@pytest.fixture(params=["http", "mcp"])
def source(request, files, imports):
    Connection.objects.all().delete()
    return Source(request.param, files, imports)


def pay():
    return Operation.objects.values_list("resource", "spends").get(name="api_pay")


def names():
    return [row.name for row in Operation.objects.all()]


@pytest.mark.on_postgres
def test_an_adjustment_survives_imports_pruning_and_an_export(source):
    source.run()
    assert "updated operation api_pay" in source.apply(ADJUSTMENT).changes
    source.run(amount=NUMBER | {"minimum": 1}, note=TEXT)
    assert source.apply(ADJUSTMENT, prune=True).changes == ["deleted policy api-tools (version 1)"]
    exported = export()
    assert source.files.apply(exported, prune=True).changes == []
    wipe()
    source.files.apply(exported)
    assert (pay(), export()) == (ADJUSTED, exported)
    properties = Operation.objects.get(name="api_pay").arguments["properties"]
    assert (properties["amount"]["minimum"], "note" in properties) == (1, source.kind == "mcp")
    source.apply(prune=True)
    assert (pay(), names(), Adjustment.objects.count()) == ((["api/pay"], {}), ["api_look", "api_pay"], 0)


def test_a_file_may_be_applied_before_the_import(source):
    assert any("api_pay waits" in each for each in source.apply(ADJUSTMENT).warnings)
    assert names() == []
    source.run()
    assert pay() == ADJUSTED
    assert source.apply(ADJUSTMENT).changes == []


def test_a_key_that_leaves_an_adjustment_gets_its_imported_value_back(source):
    source.run()
    source.apply("adjustments: [{name: api_pay, resource: a, fixed: {sender: actor}}]")
    source.apply("adjustments: [{name: api_pay, spends: {euros: 1}}]")
    assert (pay(), Operation.objects.get(name="api_pay").fixed) == ((["api/pay"], {"euros": 1}), {})


def test_an_operation_is_not_imported_without_an_adjustment_that_does_not_fit(source):
    source.apply("adjustments: [{name: api_pay, spends: {euros: amout}}, {name: api_lok, labels: seen}]")
    output = source.run()
    assert "with its adjustment, 'amout' is neither" in output and "did you mean api_look?" in output
    assert names() == ["api_look"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("name: api_pya, resource: a", "did you mean api_pay"),
        ("name: api_pay, resorce: a", "did you mean 'resource'"),
        ("name: api_pay, resource: '{nothing}'", "not one of the arguments"),
        ("name: api_pay, connection: api", "cannot be adjusted"),
    ],
)
def test_a_wrong_adjustment_is_refused(source, entry, cause):
    source.run()
    with pytest.raises(ConfigError, match=cause):
        source.apply(f"adjustments: [{{{entry}}}]")


def test_files_with_whole_imported_entries_still_prune_those_that_they_leave_out(source):
    source.run()
    start, rest = export().split("  - name: api_look\n")
    source.files.apply(start + rest[rest.index("  - name: api_pay\n") :], prune=True)
    assert names() == ["api_pay"]


def test_pruning_keeps_a_starter_intent_in_use_and_deletes_imports_with_their_connection(source):
    source.run()
    assert source.apply("agents: [{name: a, intent: api-tools}]", prune=True).changes == ["created agent a"]
    source.files.apply("users: [{name: ana}]", prune=True)
    assert names() == []


def test_a_few_keys_under_operations_draw_a_warning(source):
    source.run()
    assert "under `adjustments`" in source.apply("operations: [{name: api_pay, resource: a}]").warnings[0]


def test_fixing_one_of_two_arguments_that_are_sent_under_one_name_draws_a_warning(files, imports):
    def warnings(fixed):
        return " ".join(files.apply(f"adjustments: [{{name: api_put, fixed: {{{fixed}}}}}]").warnings)

    imports({"/b/{id}": {"put": operation("put", parameter("Id"), body={"properties": {"id": TEXT}})}})
    found = warnings("id: actor")
    assert "still chooses body_id" in found and "Id differs from id only in case" in found
    assert "fixed:" not in warnings("id: actor, body_id: actor, Id: actor")
