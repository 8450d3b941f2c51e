"""Makes a result fit to store and to show: no credential in it, and no more than the limit."""

import json
import os
from typing import Any

MAX_BYTES = 2 * 2**20
MIN_SECRET = 6  # a shorter word is no secret, and blotting it out would ruin results
REDACTED = "[redacted]"


def encode(result: Any) -> str:
    text, secrets = _dump(result), _secrets()
    if any(_dump(secret)[1:-1] in text for secret in secrets):
        result = _without(secrets, result)
        text = _dump(result)
    return text if len(text.encode()) <= MAX_BYTES else _cut(result)


def scrub(text: str) -> str:
    return str(_without(_secrets(), text))


def _secrets() -> list[str]:
    """Every credential, and its token without the scheme, since targets echo either."""
    values = [value.strip() for name, value in os.environ.items() if name.startswith("SAYSO_CREDENTIAL_")]
    found = {part for value in values for part in (value, value.partition(" ")[2].strip())}
    return sorted((secret for secret in found if len(secret) >= MIN_SECRET), key=len, reverse=True)


def _without(secrets: list[str], node: Any) -> Any:
    if isinstance(node, dict):
        return {_without(secrets, key): _without(secrets, item) for key, item in node.items()}
    if isinstance(node, list):
        return [_without(secrets, item) for item in node]
    for secret in secrets:
        if secret in str(node):
            node = str(node).replace(secret, REDACTED)
    return node


def _cut(result: Any) -> str:
    """Keeps the start of the largest field, as text, and adds `truncated: true`."""
    fields = result if isinstance(result, dict) else {"content": result}
    name = max(fields, key=lambda key: len(_dump(fields[key])))
    if len(_dump({**fields, name: ""}).encode()) > MAX_BYTES // 2:
        fields, name = {"content": result}, "content"
    kept = fields[name] if isinstance(fields[name], str) else _dump(fields[name])
    while (size := len((text := _dump({**fields, name: kept, "truncated": True})).encode())) > MAX_BYTES:
        kept = kept[: len(kept) * MAX_BYTES // size - 64]
    return text


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
