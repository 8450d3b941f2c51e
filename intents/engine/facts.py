"""An operation's `facts`: what Sayso reads from a target before it judges a call, and what a card shows."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from . import fixed
from .context import FIELD, at, check_word
from .definitions import OperationDefinition
from .mistakes import did_you_mean
from .resources import PLACEHOLDER
from .values import compiled, sources_of

MAX_FACTS = 8
MAX_SHOWN = 30  # over all of an operation's facts
MAX_LABEL = 60
MAX_BYTES = 256 * 2**10  # of one fact, as JSON


@dataclass(frozen=True)
class Fact:
    name: str
    read: str  # the operation whose result it is
    arguments: Mapping[str, str] = field(default_factory=dict)  # CEL
    resource: str = ""  # CEL, for a built-in operation
    show: Mapping[str, str] = field(default_factory=dict)  # paths into the result, by their label
    volatile: Collection[str] = ()  # the labels whose value may change after the card was shown

    @property
    def sources(self) -> list[str]:
        return [*self.arguments.values(), *filter(None, [self.resource])]


@dataclass(frozen=True)
class Shown:
    label: str
    values: list[Any]  # none if the path leads nowhere. One with a `*` gives one value, which is a list
    volatile: bool


def facts_of(operation: OperationDefinition) -> list[Fact]:
    return [Fact(**{**entry, "show": dict(_pairs(entry.get("show", ())))}) for entry in operation.facts]


def shown_of(operation: OperationDefinition, found: Mapping[str, Any]) -> list[Shown]:
    return [
        Shown(label, [values] if "*" in path else values, label in fact.volatile)
        for fact in facts_of(operation)
        for label, path in fact.show.items()
        for values in [at(path, found.get(fact.name))]
    ]


def unreadable_path(fact: Fact, result: Any) -> str:
    """Where a shown path finds no object or list to go into, or "".

    Such a value would pass for absent at both looks, and so hold nothing. Below the result's content, a field
    that is missing or null is only an optional one.
    """
    for path in fact.show.values():
        steps = path.split(".")
        for depth in range(1, len(steps)):
            nodes = at(above := ".".join(steps[:depth]), result)
            wanted = list if steps[depth] == "*" else dict
            optional = depth > 1
            if not (nodes or optional) or any(
                not isinstance(each, wanted) and not (optional and each is None) for each in nodes
            ):
                return above
    return ""


def checked(given: object) -> list[dict[str, Any]]:
    """`facts` as it is stored, from how it was written. Raises ValueError."""
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        raise ValueError("it must be a list, as in [{name: pull, read: get_pull, arguments: {…}}]")
    if len(given) > MAX_FACTS:
        raise ValueError(f"an operation may have at most {MAX_FACTS} facts")
    entries: list[dict[str, Any]] = []
    for number, entry in enumerate(given, 1):
        try:
            entries.append(_checked(entry, [each["name"] for each in entries]))
        except ValueError as error:
            raise ValueError(f"{entry.get('name') or f'fact {number}'}: {error}") from None
    labels = [label for entry in entries for label, _ in _pairs(entry.get("show", ()))]
    if len(labels) > MAX_SHOWN:
        raise ValueError(f"a card may show at most {MAX_SHOWN} values")
    for label in (each for each in labels if labels.count(each) > 1):
        raise ValueError(f"two values are shown as {label}")
    return entries


def _checked(entry: dict[str, Any], earlier: list[str]) -> dict[str, Any]:
    keys = [each.name for each in fields(Fact)]
    for key in sorted(map(str, entry.keys() - keys)):
        raise ValueError(f"there is no key {key}{did_you_mean(key, keys)}")
    check_word(entry.get("name"))
    if entry["name"] in earlier:
        raise ValueError("another fact has this name")
    if not isinstance(entry.get("read"), str) or not entry["read"]:
        raise ValueError("`read` must name an operation")
    arguments = sources_of(entry.get("arguments") or {}, "{index: args.index}")
    resource = sources_of({"resource": entry["resource"]}, "") if entry.get("resource") else {}
    for source in (*arguments.values(), *resource.values()):
        for name in sorted({path[0] for path in compiled(source).fact_paths if path} - {*earlier}):
            hint = (
                did_you_mean(name, earlier) or ", since otherwise facts could wait for each other in a circle"
            )
            raise ValueError(f"it reads facts.{name}, which must be a fact that comes before it{hint}")
    show, volatile = _checked_show(entry.get("show") or {}), entry.get("volatile") or []
    volatile = volatile if isinstance(volatile, list) else [volatile]
    for label in volatile:
        if not isinstance(label, str) or label not in show:
            raise ValueError(f"volatile: nothing is shown as {label}{did_you_mean(str(label), show)}")
    # One map for each label: the database and the digest sort a map's keys, and a card keeps their order.
    ordered = [{label: path} for label, path in show.items()]
    stored = {**entry, "arguments": arguments, **resource, "show": ordered, "volatile": volatile}
    return {key: stored[key] for key in keys if stored.get(key)}


def _checked_show(given: Any) -> dict[str, str]:
    if not all(isinstance(each, dict) for each in (given if isinstance(given, list) else [given])):
        raise ValueError("show must map labels to fields of the result, as in {Title: body.title}")
    for label, path in _pairs(given):
        if not isinstance(label, str) or not label.isprintable() or not 0 < len(label.strip()) <= MAX_LABEL:
            raise ValueError(f"show: a label is one line of at most {MAX_LABEL} characters, not {label!r}")
        if not isinstance(path, str) or not FIELD.fullmatch(path):
            raise ValueError(f"show: {path!r} is no field: join keys by dots, with * for a list's elements")
    return dict(_pairs(given))


def _pairs(show: Any) -> Iterator[tuple[str, str]]:
    for each in [show] if isinstance(show, dict) else show:
        yield from each.items()


def check_uses(operation: OperationDefinition) -> None:
    """What is needed before the look-up cannot rest on an argument that is filled in after it."""
    late, names = fixed.from_facts(operation), [entry["name"] for entry in operation.facts]
    for argument in sorted(late):
        read = {path[0] for path in compiled(operation.fixed[argument]).fact_paths if path}
        for name in sorted(read - {*names}) if names else ["any fact"]:
            raise ValueError(
                f"the fixed argument {argument} reads {name}, which is not there{did_you_mean(name, names)}"
            )
    sources = [source for fact in facts_of(operation) for source in fact.sources]
    uses = {
        "resource": {name for each in operation.resource for name, _ in PLACEHOLDER.findall(each)},
        "spends": set(operation.spends.values()),
        "a look-up": {name for source in sources for name in compiled(source).reads("args")},
    }
    for use, arguments in uses.items():
        for argument in sorted(late & arguments):
            raise ValueError(f"{use} is needed before the facts are there, so it cannot use {argument}")
