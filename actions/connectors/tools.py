"""An operation as a target lists it, for importing."""

import json
from dataclasses import dataclass
from typing import Any

from audit.canonical import digest


@dataclass(frozen=True)
class Tool:
    """An operation as a target lists it, without any credential. All but `side_effect` is untrusted."""

    name: str
    description: str
    schema: dict[str, Any]
    fingerprint: str  # of the schema as it was sent
    read_only: bool  # or so it claims
    side_effect: str  # for the card


def fingerprint(schema: dict[str, Any]) -> str:
    return digest(json.dumps(schema, sort_keys=True))[:32]
