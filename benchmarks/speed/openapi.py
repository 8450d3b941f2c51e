"""A generated OpenAPI document of 10 MB and 1,000 operations, beside one of ten.

Both installs have an intent that names the same ten operations. They take turns, and each figure is a median.
"""

import json
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import httpx
import yaml

from .install import Agent, Install, bearer
from .table import Row
from .wire import Client, Step, delays, expect

NAMES = [f"api_change{number}" for number in range(10)]


def document(operations: int) -> dict[str, Any]:
    """Each operation has 10 kB of its own, nearly all of it in the body that is imported."""
    paths = {}
    schemas: dict[str, Any] = {"Node": {"properties": {"next": {"$ref": "#/components/schemas/Node"}}}}
    for number in range(operations):
        properties: dict[str, Any] = {
            f"field{each}": {
                "type": "string",
                "maxLength": 100 + each,
                "description": f"Field {each} of thing {number}. " + "It is described at length. " * 4,
            }
            for each in range(51)
        }
        schemas[f"Thing{number}"] = {
            "properties": properties | {"node": {"$ref": "#/components/schemas/Node"}}
        }
        body = {"application/json": {"schema": {"$ref": f"#/components/schemas/Thing{number}"}}}
        parameters = [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}]
        operation = {
            "operationId": f"change{number}",
            "parameters": parameters,
            "requestBody": {"content": body},
        }
        paths[f"/things{number}/{{id}}"] = {"put": operation}
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def measure(scale: float) -> Iterator[Row]:
    with Install() as small, Install() as large, Install() as for_yaml:
        imported(small, json.dumps(document(10)))
        for install, name, text in (
            (large, "JSON", json.dumps(document(1000))),
            (for_yaml, "YAML", yaml.dump(document(1000), Dumper=yaml.CSafeDumper)),
        ):
            seconds = imported(install, text)
            title = f"Import 1,000 operations from {len(text) / 1e6:.1f} MB of {name}"
            yield Row(title, f"{seconds:.1f} s", "under 30 s", seconds < 30)
        few, many = steps(small), steps(large)
        for title in few:
            ms = delays({"few": few[title], "many": many[title]}, round(10 * scale) or 1, 10)
            result = f"{ms['many']:.1f} ms with 1,000 operations, {ms['few']:.1f} ms with ten"
            yield Row(title, result, "within 1.5x", ms["many"] <= 1.5 * ms["few"])


def imported(install: Install, text: str) -> float:
    """Gives the seconds that the whole command took."""
    # A verdict is then stored, and no worker runs beside the measurement.
    rules = [{"when": "args.id > 0", "verdict": "DENY"}, {"verdict": "ASK"}]
    config = {
        "permissions": [
            {"name": "api", "group": "staff", "operations": ["tag:api"], "resources": ["api/**"]}
        ],
        "policies": [{"name": "api", "type": "intent", "verdicts": dict.fromkeys(NAMES, rules)}],
        "agents": [{"name": "caller", "intent": "api"}],
    }
    apply(install, {"connections": [{"name": "api", "type": "http", "url": install.target.url}]})
    (install.folder / "document").write_text(text)
    start = time.perf_counter()
    output = install.run("sayso", "import-openapi", "api", str(install.folder / "document"))
    seconds = time.perf_counter() - start
    expect(output.count("created operation"), text.count("operationId"))
    apply(install, config)
    return seconds


def apply(install: Install, config: dict[str, Any]) -> None:
    (install.folder / "api.yaml").write_text(json.dumps(config))
    install.run("sayso", "apply", str(install.folder / "api.yaml"))


def steps(install: Install) -> dict[str, Step]:
    token = install.run("sayso", "token", "caller", "--actor", "ana")
    promote = (
        "User.objects.update(is_staff=True, is_superuser=True); print(Policy.objects.get(name='api').pk)"
    )
    intent = install.run("sayso", "shell", "--verbosity=0", "--command", promote)
    cookies, url = install.cookies("ben"), install.serve().urls[0]
    host, agent = Client(url, bearer(token)), install.session(token=token)
    web = install.enter_context(httpx.Client(base_url=url, trust_env=False))
    session = host.call("/api/v1/sessions", {}, 201)["token"]

    def open_session() -> None:
        expect(len(host.call("/api/v1/sessions", {}, 201)["operations"]), len(NAMES))

    def list_tools() -> None:
        headers = bearer(session) | {"Accept": "application/json, text/event-stream"}
        reply = web.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=headers)
        expect(reply.text.count('"api_change'), len(NAMES))

    def intent_form() -> None:
        headers = {"Cookie": f"sessionid={cookies['sessionid']}"}
        page = web.get(f"/admin/intents/policy/{intent}/change/", headers=headers)
        expect(page.text.count('data-key="api_change'), len(NAMES))

    return {
        "Verdict": partial(verdict, agent),
        "Open a session": open_session,
        "`tools/list`": list_tools,
        "The intent's form": intent_form,
    }


def verdict(agent: Agent) -> None:
    envelope = {"actionId": uuid4().hex, "operation": NAMES[0], "arguments": {"id": 7, "field1": "a"}}
    expect(agent.call("/api/v1/actions", envelope, 201)["state"], "denied")
