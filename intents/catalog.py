"""Looks up the operations that are defined right now, built-in ones included. Nothing is cached."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from django.db.models import QuerySet
from django.db.models.functions import Length

from database.prepared import prepared

from . import connection_types
from .authority import authority_in
from .engine.decide import Authority, Call, decide, too_alike
from .engine.definitions import Definition, OperationDefinition
from .engine.policy import EVERY, NAME, NAME_RULE, TAG, Verdict, lookalike_of
from .engine.reasons import Code, Denied, quoted
from .entries import entry_of
from .models import Connection, Operation, Session
from .models.operations import brought_by_its_connection, builtin_operations, named_by
from .tool_names import HASHED, tool_name

# A tool of the caller's own: a write with no tags and no connection. An action stores it as `{}`.
UNDEFINED = Definition(OperationDefinition(), None, {})


def definition_of(name: str, resource: str | None) -> Definition:
    """For a built-in operation, the first segment of the resource picks the connection."""
    for operation in _operation(name):
        return _definition(operation)
    if brought := brought_by_its_connection(name):
        return Definition.from_entries(brought[0], entry_of(brought[1]))
    kind, entry = connection_types.builtin_operation(name) or ("", {})
    if not (connections := {row.name: row for row in Connection.objects.filter(type=kind)}):
        raise Denied(Code.UNKNOWN_OPERATION, f"There is no operation {quoted(name)}. Use one that is listed.")
    connection = connections.get((resource or "").partition("/")[0])
    return Definition.from_entries(entry, entry_of(connection) if connection else {})


def definition_in(session: Session, name: str, resource: str | None) -> Definition:
    """In an observed session, a name that nothing else could be taken for gives UNDEFINED."""
    try:
        return definition_of(name, resource)
    except Denied:
        if not session.observed:
            raise
    if not NAME.fullmatch(name):
        raise Denied(Code.UNKNOWN_OPERATION, f"{quoted(name)} cannot be a tool's name, which is {NAME_RULE}.")
    if other := _defined_lookalike(name):
        raise Denied(Code.UNKNOWN_OPERATION, too_alike(name, other).message)
    return UNDEFINED


def _defined_lookalike(name: str) -> str | None:
    names = [entry["name"] for entry in builtin_operations()]
    if not HASHED.fullmatch(name):
        return lookalike_of(name, [*names, *_names_of_length(len(name))])
    names += Operation.objects.values_list("name", flat=True)  # it may be the name that a model is offered
    return lookalike_of(name, names) or next((each for each in names if tool_name(each) == name), None)


def definitions(keys: Collection[str] = (EVERY,)) -> Iterator[Definition]:
    """At least the operations that these keys of a policy's verdicts speak of.

    One that a type's connections share has an empty connection, since an action's resource picks it.
    """
    for entry in builtin_operations():
        shared = not entry.get("connection")
        yield Definition.from_entries(entry, {}) if shared else definition_of(entry["name"], None)
    yield from map(_definition, named_by(keys).select_related("connection"))


def usable(session: Session) -> list[Definition]:
    """The operations that some call in this session could get past the permissions and the policies."""
    authority = authority_in(session)
    intents = [policy for policy in authority.in_force if not policy.guardrail]
    keys = min((list(intent.verdicts) for intent in intents), key=len, default=[EVERY])
    return [each for each in definitions(keys) if _usable(each.operation, authority)]


def usable_resources(session: Session, operation: str) -> Callable[[str], bool]:
    """Tells whether some call of the operation on a resource could get past the permissions and policies."""
    authority = authority_in(session)
    tags = definition_of(operation, None).operation.tags
    call = Call(operation, (), {}, session.actor.username, tags, any_arguments=True)
    return lambda resource: decide(replace(call, resources=(resource,)), authority).verdict != Verdict.DENY


def _usable(operation: OperationDefinition, authority: Authority) -> bool:
    name, tags = operation.name, operation.tags
    for policy in authority.in_force:
        keys = policy.keys_for(name, tags)
        if not keys and not policy.guardrail:
            return False
        if any(rule.verdict != Verdict.DENY for rule in policy.verdicts.get(name, ())):
            keys = [key for key in keys if not key.startswith(TAG)]  # a call that it matches escapes the tags
        for rules in (policy.verdicts[key] for key in keys):
            reaches_all = not policy.guardrail or any(not rule.resources and not rule.when for rule in rules)
            if reaches_all and all(rule.verdict == Verdict.DENY for rule in rules):
                return False
    return any(permission.covers(name, tags) for permission in authority.permissions)


def _definition(operation: Operation) -> Definition:
    connection = operation.connection
    return Definition.from_entries(entry_of(operation), entry_of(connection) if connection else None)


def _names_of_length(length: int) -> Iterable[str]:
    return Operation.objects.alias(length=Length("name")).filter(length=length).values_list("name", flat=True)


@prepared
def _operation(name: str) -> QuerySet[Operation]:
    return Operation.objects.select_related("connection").filter(name=name)
