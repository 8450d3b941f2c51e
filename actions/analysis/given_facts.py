"""Facts that someone typed in the place of a look-up, for `explain`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from actions import checks
from actions.models import Action
from audit.canonical import canonical
from intents.engine.context import Needs
from intents.engine.definitions import OperationDefinition
from intents.engine.mistakes import did_you_mean
from intents.engine.values import compiled
from intents.models.operations import result_keys


class UnusableFacts(ValueError):
    """There is no verdict. A slip in the question must not pass for a DENY."""


def check(operation: OperationDefinition, given: dict[str, Any]) -> None:
    reads, names = {each["name"]: each["read"] for each in operation.facts}, operation.fact_names
    for name, result in given.items():
        if name not in names:
            raise UnusableFacts(f"{operation.name} has no fact {name}{did_you_mean(name, names)}")
        if name in operation.inspected_facts:
            keys: Sequence[str] = operation.inspected_facts[name]
            if not (isinstance(result, dict) and result and result.keys() <= {*keys}):
                raise UnusableFacts(f"{name} must be an object with the keys {' or '.join(keys)}.")
            continue
        keys = result_keys(reads[name])
        if keys and not (isinstance(result, dict) and result.keys() & {*keys}):
            raise UnusableFacts(
                f"{name} must be a result of {reads[name]}, with its content under {keys[0]}."
            )


def put_in(action: Action, given: dict[str, Any], needs: Needs) -> None:
    """Gives an unsaved action its facts, and the arguments that they fill in. May raise Denied."""
    operation = action.definition.operation
    paths = [*needs.facts, *(path for each in operation.fixed.values() for path in compiled(each).fact_paths)]
    if missing := sorted(names_read(paths, operation.fact_names) - given.keys()):
        raise UnusableFacts(
            f"The verdict depends on what Sayso would look up, and it contacts no target here. "
            f"Give {' and '.join(missing)} under `facts`."
        )
    action.envelope = {**action.envelope, "arguments": checks.with_facts(action, given)}
    action.envelope_text, action.facts = canonical(action.envelope), given


def names_read(paths: Iterable[tuple[str, ...]], names: Collection[str]) -> set[str]:
    """The facts, of those named, that the paths lead into. The empty path leads into all."""
    return {name for path in paths for name in names if path[:1] in ((), (name,))}
