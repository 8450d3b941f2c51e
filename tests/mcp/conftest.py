import json
import sys
from io import StringIO

import pytest
from django.core.management import call_command

from tests.mcp import upstream as scripted
from tests.mcp.caller import Caller, over_http

COMPANY = """
users: [{name: ana}]
permissions: [{name: notes, user: ana, operations: ["tag:up"], resources: ["up/*"]}]
policies: [{name: noting, type: intent, verdicts: {up_note: RULES}}]
agents: [{name: noter, intent: noting}, {name: other, intent: noting}]
""".replace("RULES", """[{when: "has(args.text) && args.text == 'ask'", verdict: ASK}, {verdict: ALLOW}]""")


@pytest.fixture
def import_tools(database):
    def run(*arguments):
        output = StringIO()
        call_command("import-tools", *arguments, stdout=output, stderr=output)
        return output.getvalue()

    return run


@pytest.fixture
def connect(bare_gateway):
    """Makes the connection `up`, and an agent that may use its tool `note` once that is imported."""

    def connect(**fields):
        bare_gateway.apply(f"connections: [{json.dumps({'name': 'up', 'type': 'mcp', **fields})}]{COMPANY}")

    return connect


@pytest.fixture
def upstream(connect, shop):
    connect(url=shop.url, credential="SAYSO_CREDENTIAL_SHOP")
    return scripted.OverHttp(shop)


@pytest.fixture
def note(bare_gateway):
    """One call, in a session of its own."""
    return lambda text="hello": bare_gateway.session("noter").run("up_note", {"text": text})


@pytest.fixture
def program():
    return [sys.executable, "-I", scripted.__file__]


@pytest.fixture
def by_url(bare_gateway, request):
    """Connects the SDK's client to `/mcp`."""

    def by_url(token, query="", mode="legacy", url=bare_gateway.url):
        caller = Caller(over_http(f"{url}/mcp?{query}", token), mode=mode)
        request.addfinalizer(caller.close)
        return caller

    return by_url
