"""Checks that the operation which a fact names as its `read` can serve as one."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from . import loosening
from .engine import fixed, schemas
from .engine.definitions import Definition, OperationDefinition
from .engine.facts import Fact, facts_of
from .engine.mistakes import did_you_mean
from .engine.shapes import Shape
from .engine.values import compiled
from .entries import entry_of
from .models import Operation
from .models.operations import builtin_operations, defined_operations, result_keys


def broken(edited: Operation | None = None, deleted: Collection[Operation] = ()) -> list[str]:
    """What is wrong with the facts of all operations, or would be after this edit or deletion."""
    gone = [row.pk for row in (*deleted, edited) if row and row.pk]
    rows = Operation.objects.select_related("connection").exclude(pk__in=gone)
    readers = [*rows.exclude(facts=[]), *filter(None, [edited])]
    wanted = {entry["read"] for row in readers for entry in row.facts}
    known = {entry["name"]: Definition.from_entries(entry, {}) for entry in builtin_operations()}
    for row in (*rows.filter(name__in=wanted), *readers):
        known[row.name] = Definition.from_entries(
            {**vars(row.as_definition())}, entry_of(row.connection) if row.connection else None
        )
    return [
        f"The operation {row} {fault}."
        for row in readers
        for fault in _faults(known[row.name].operation, known)
    ] + list(_taken_from_rules(edited))


def _taken_from_rules(edited: Operation | None) -> Iterator[str]:
    """Guarded by has(), a rule would go on without its fact, and might let more through."""
    entries = [
        (policy, key, names)
        for policy in loosening.policies_in_force()
        for key in policy.verdicts
        if (names := {path[0] for path in policy.needs([key]).facts if path})
    ]
    if not entries:
        return
    stored = {each.name: each for each in defined_operations({key for _, key, _ in entries})}
    after = stored | ({edited.name: edited.as_definition()} if edited else {})
    for policy, key, names in entries:
        had, has = (
            {
                name
                for each in operations.values()
                if key in policy.keys_for(each.name, each.tags)
                for name in each.fact_names
            }
            for operations in (stored, after)
        )
        # A rule under a tag or * may have been written for an operation that is still to come.
        for name in sorted((names if key in after else names & had) - has):
            yield f"A rule of {policy.name} for {key} reads facts.{name}, which would no longer be looked up."


def _faults(operation: OperationDefinition, known: Mapping[str, Definition]) -> Iterator[str]:
    for fact in facts_of(operation):
        if fact.read not in known:
            hint = did_you_mean(fact.read, Operation.objects.values_list("name", flat=True))
            yield f"looks up {fact.name} with {fact.read}, which does not exist{hint}"
        elif fault := unfit(known[fact.read]) or _misfit(fact, known[fact.read]):
            yield f"looks up {fact.name} with {fact.read}, which {fault}"
        elif _leads_to(operation.name, fact.read, known, set()):
            yield f"looks up {fact.name} with {fact.read}, whose facts lead back to it in a circle"
        else:
            yield from _wrong_paths(operation, fact, result_keys(fact.read))


def unfit(read: Definition) -> str:
    """Why no fact may be read with it, or ""."""
    if read.operation.writes:
        return "is a write. A look-up needs an operation with `effect: read`"
    if read.connection is None:
        return "has no connection, so Sayso cannot run it"
    return "needs facts of its own to fill in its arguments" if fixed.from_facts(read.operation) else ""


def _misfit(fact: Fact, read: Definition) -> str:
    schema = schemas.closed(fixed.agents_schema(read.operation))
    shape = Shape.of(schema)
    for name in fact.arguments:
        if not any(shape.child(name)):
            return f"has no argument {name}{did_you_mean(name, shape.fields)}"
    for name in schema.get("required", ()):
        if name not in fact.arguments:
            return f"needs the argument {name}"
    return "needs a `resource`, as CEL" if read.builtin and not fact.resource else ""


def _leads_to(name: str, read: str, known: Mapping[str, Definition], seen: set[str]) -> bool:
    if read == name:
        return True
    if read in seen or read not in known:
        return False
    seen.add(read)
    return any(_leads_to(name, each.read, known, seen) for each in facts_of(known[read].operation))


def _wrong_paths(operation: OperationDefinition, fact: Fact, keys: Sequence[str]) -> Iterator[str]:
    sources = [*operation.fixed.values(), *(each for other in facts_of(operation) for each in other.sources)]
    paths = {
        path[1:] for source in sources for path in compiled(source).fact_paths if path[:1] == (fact.name,)
    }
    for path in sorted(paths | {tuple(each.split(".")) for each in fact.show.values()}):
        if keys and path and path[0] not in keys:
            field, key = ".".join(path), keys[0]
            yield f"reads {field} of {fact.name}, whose content is under {key}: write {key}.{field}"
