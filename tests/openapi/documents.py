"""Pieces of OpenAPI documents."""

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def operation(name, *parameters, body=None, media="application/json", **more):
    content = {} if body is None else {"requestBody": {"content": {media: {"schema": body}}}}
    return {"operationId": name, "parameters": list(parameters), **content, **more}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


PAY = operation("pay", body={"properties": {"amount": NUMBER, "sender": TEXT}})
SHOP = {"/payees/{payee}": {"get": operation("look"), "post": PAY}}
