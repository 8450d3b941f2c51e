"""How an operation becomes a model's tool, and how the tool's arguments become a call."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from .actions import Call
from .errors import Refused, nonsense

OPERATION_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")


def operation_name(tool: str) -> str:
    """The tool's own name, if an operation can have that. The hash keeps `a b` and `a:b` apart."""
    if OPERATION_NAME.fullmatch(tool):
        return tool
    stem = re.sub(r"[^A-Za-z0-9_]", "_", tool)[:119]
    return f"{stem}_{hashlib.sha256(tool.encode(errors='surrogatepass')).hexdigest()[:8]}"


def as_arguments(given: Any) -> dict[str, Any]:
    """Some tools take free text, or nothing."""
    if isinstance(given, dict):
        return given
    return {} if given is None else {"input": given}


def with_defaults(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """A local tool would fill these in after the check, where neither a rule nor a reviewer sees them."""
    fields = schema.get("properties", {}).items()
    defaults = {
        name: each["default"] for name, each in fields if isinstance(each, dict) and "default" in each
    }
    return {**defaults, **arguments}


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    effect: str  # "read" or "write"
    runner: str  # "sayso" or "caller"
    revisioned: bool
    repositories: tuple[str, ...]
    arguments: dict[str, Any]
    tool_name: str = ""  # what to offer a model: `name`, unless model APIs would refuse that

    def __post_init__(self) -> None:
        object.__setattr__(self, "tool_name", self.tool_name or self.name)

    @classmethod
    def read(cls, reply: Any) -> "Operation":
        match reply:
            case {
                "name": str(name),
                "description": str(description),
                "sideEffect": str(side_effect),
                "effect": str(effect),
                "runner": str(runner),
                "revisioned": bool(revisioned),
                "repositories": list(repositories),
                "arguments": dict(arguments),
            }:
                text = description or side_effect or name
                names = tuple(map(str, repositories))
                offered = str(reply.get("toolName") or "")  # an older gateway sends none
                return cls(name, text, effect, runner, revisioned, names, arguments, offered)
        raise nonsense("it holds something that is not an operation")

    @property
    def schema(self) -> dict[str, Any]:
        """The tool's JSON Schema: the arguments, and the fields of the envelope that a model must fill."""
        extra = {name: {"type": "string", "description": text} for name, text in self._fields().items()}
        required = list(dict.fromkeys([*self.arguments.get("required", []), *extra]))
        properties = {**extra, **self.arguments.get("properties", {})}
        return {**self.arguments, "properties": properties, "required": required}

    def call(self, given: Any) -> Call:
        """`given` is what the model sent for `schema`."""
        if not isinstance(given, dict):
            raise Refused("invalid_arguments", "The arguments must be a JSON object.")
        fields = {name: given.get(name) for name in self._fields()}
        own = self.arguments.get("properties", {})
        arguments = {name: value for name, value in given.items() if name in own or name not in fields}
        return Call(self.name, arguments, fields.get("resource"), fields.get("baseRevision"))

    def _fields(self) -> dict[str, str]:
        fields = {}
        if self.repositories:
            fields["resource"] = f"<repository>/<path>. The repositories are: {', '.join(self.repositories)}."
        if self.revisioned:
            fields["baseRevision"] = "The exact revision that you read and that this change is based on."
        return fields
