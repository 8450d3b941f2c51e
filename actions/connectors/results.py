"""Makes a result fit to store and to show: no credential in it, and no more than the limit."""

import json
from typing import Any

from .redaction import redact, redact_json

MAX_BYTES = 2 * 2**20
NONE = "null"


def encode(result: Any, limit: int = MAX_BYTES) -> str:
    """Slow on a large result, so call it before taking a lock."""
    clean = _redacted_within(limit, result)
    return _cut(result, limit) if clean is None else clean


def _redacted_within(limit: int, value: Any) -> str | None:
    """Measured first too, since redaction may visit every part of a value."""
    if len(_dump(value).encode()) > limit:
        return None
    text = _dump(redact_json(value))
    return text if len(text.encode()) <= limit else None


def _cut(result: Any, limit: int) -> str:
    """Keeps the start of the largest field, as text, and adds `truncated: true`."""
    fields = result if isinstance(result, dict) else {"content": result}
    texts = {key: value if isinstance(value, str) else _dump(value) for key, value in fields.items()}
    name = max(texts, key=lambda key: len(texts[key]))
    if rest := _redacted_within(limit // 2, {**fields, name: ""}):
        fields, name, kept = json.loads(rest), redact(name), redact(texts[name])
    else:
        fields, name, kept = {}, "content", redact(_dump(result))
    while (size := len((text := _dump({**fields, name: kept, "truncated": True})).encode())) > limit:
        kept = kept[: len(kept) * limit // size - 64]
    return text


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
