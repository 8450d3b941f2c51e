"""MCP as a script with no SDK would speak it."""

from actions.models import Action

TEA = {"item": "tea"}
PRICE = {**TEA, "price": 3}


def message(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def call(http, name, arguments, query="", id=1, meta=None, **options):
    params = {"name": name, "arguments": arguments, **({"_meta": meta} if meta else {})}
    return http.post(f"/mcp?{query}", json=message("tools/call", params, id), **options)


def told(reply):
    return "\n".join(block["text"] for block in reply.raise_for_status().json()["result"]["content"])


def states():
    return list(Action.objects.order_by("pk").values_list("state", flat=True))
