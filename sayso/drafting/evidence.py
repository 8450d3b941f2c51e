"""The evidence for each tool in words, for the file's comments and for the page.

Whatever an agent wrote goes through `quoted` or `_named`.
"""

from collections.abc import Iterator

from actions.analysis.seen_calls import MAX_TOOLS, SeenCalls, SeenTool
from actions.analysis.seen_values import ENOUGH, MAX_ARGUMENTS, NOT_KEPT, RARE, SeenValues, is_rare
from intents.engine.policy import lookalike_of

from .entries import IntentDraft, some

MAX_QUOTED = 60
MAX_LINKED = 5
KINDS = {"string": "text", "array": "a list", "object": "an object", "number": "a number"}


def quoted(text: str | bool) -> str:
    """In printable ASCII, so that no character is hidden or passes for another."""
    if isinstance(text, bool):
        return str(text).lower()
    return ascii(text[:MAX_QUOTED]) + "..." * (len(text) > MAX_QUOTED)


def _named(path: str) -> str:
    """Only Sayso's own lines start with a capital, so no argument passes for a WARNING."""
    return path if path.isascii() and path[0].islower() else ascii(path)


def calls(number: int) -> str:
    return f"{number:,} call{'s' * (number != 1)}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def overview(seen: SeenCalls) -> str:
    first, last = (f"{each:%Y-%m-%d %H:%M}" for each in (seen.first_at, seen.last_at))
    return f"{calls(seen.count)} that {seen.agent} made while it was observed, from {first} to {last} UTC"


def why_nothing(draft: IntentDraft) -> str:
    agent, since = draft.agent, draft.seen.period.since
    if draft.seen.count:
        return f"There is nothing to draft: none of the calls of {agent} can earn a rule."
    text = f"There is nothing to draft: {agent} has made no call in an observed session"
    text += f" since {since:%Y-%m-%d %H:%M} UTC." if since else "."
    return text + " Give it `mode: observe`, and let it work for a while." * (not agent.observed)


def headline(tool: SeenTool) -> str:
    if not tool.operation:
        kind = "a new operation"
    else:
        kind = f"defined as a {'write' if tool.operation.writes else 'read'}"
        kind += f", after {tool.before_definition:,} of them" * bool(tool.before_definition)
    holders = some([*map(str, tool.holders)]) or "people who are no longer active"
    return f"{calls(tool.calls)} for {holders}; {kind}"


def details(tool: SeenTool) -> Iterator[str]:
    if tool.stopped:
        yield f"Not counted: {_stopped(tool)}"
    if tool.deleted:
        yield f"Not counted: {calls(tool.deleted)} of a deleted operation of this name"
    if pruned := tool.calls - tool.arguments.calls:
        yield f"Retention has removed the arguments of {calls(pruned)}"
    if RARE < tool.arguments.calls < ENOUGH:
        yield f"With under {ENOUGH} calls, no user, argument or value is marked as rare"
    if tool.resources.few_values and list(tool.resources.texts) != [tool.name]:
        yield f"Resources: {_values(tool.resources)}"
    for path, place in tool.arguments.places():
        optional = path in tool.arguments.root.members and place.count < tool.arguments.calls
        yield f"{_named(path)}: {_values(place)}" + f"; in {calls(place.count)}" * optional


def rarities(tool: SeenTool, seen: SeenCalls) -> Iterator[str]:
    """Where an attack would show."""
    if is_rare(tool.calls, seen.count):
        yield f"called only {times(tool.calls)}"
    if tool.failed == tool.calls and not tool.operation:
        yield "every call failed, as when a model makes a name up"
    if (other := lookalike_of(tool.name, seen.tools)) and not tool.operation:
        yield f"its name looks like {quoted(other)}"
    if tool.arguments.root.undeclared:
        yield (
            f"{calls(tool.arguments.root.undeclared)} had an argument with an odd name, "
            f"or beyond the first {MAX_ARGUMENTS}" + ", so the schema takes any others" * (not tool.operation)
        )
    seldom = [str(holder) for holder, number in tool.holders.items() if is_rare(number, tool.calls)]
    if seldom and tool.calls >= ENOUGH and not tool.operation:
        yield f"seldom called for {some(seldom)}, who would get a permission all the same"
    if tool.arguments.calls >= ENOUGH:
        places = [(_named(path), place) for path, place in tool.arguments.places()]
        for name, place in [*places, ("the resource", tool.resources)]:
            yield from (f"{name} {line}" for line in _rare_values(place, tool.arguments.calls))


def _rare_values(place: SeenValues, among: int) -> Iterator[str]:
    if place.count and is_rare(place.count, among):
        yield f"was given only {times(place.count)}"
        return
    for kind in place.rare_types:
        yield f"was {KINDS.get(kind, kind)} only {times(place.types[kind])}"
    values = place.texts.most_common() if place.has_rare_exceptions and place.few_values else place.few_values
    rare = [(value, number) for value, number in values if is_rare(number, place.count)]
    yield from (f"was {quoted(value)} only {times(number)}" for value, number in rare)
    if place.has_rare_exceptions and NOT_KEPT in place.last_action:
        yield "rarely had a value that is not shown here"
    if place.outliers:
        low, high = place.usual_range
        yield f"was {' and '.join(map(repr, place.outliers))}, and otherwise {low!r} to {high!r}"


def calls_to_open(tool: SeenTool, seen: SeenCalls) -> list[int]:
    """The actions behind those rarities that give no value to search for."""
    actions = set(tool.examples if is_rare(tool.calls, seen.count) else ())
    if tool.arguments.calls >= ENOUGH:
        for place in [*(place for _, place in tool.arguments.places()), tool.resources]:
            keys = place.rare_types + [NOT_KEPT] * place.has_rare_exceptions
            actions |= {action for key, action in place.last_action.items() if key in keys}
    return sorted(actions)[:MAX_LINKED]


def left_out(draft: IntentDraft) -> Iterator[str]:
    for name, cause in sorted(draft.left_out.items()):
        tool = draft.seen.tools[name]
        counted = _stopped(tool) if not tool.calls + tool.deleted else calls(tool.calls + tool.deleted)
        yield f"{quoted(name)}: {cause}; {counted}"
    if draft.seen.beyond_limit:
        yield f"{calls(draft.seen.beyond_limit)} of tools beyond the {MAX_TOOLS} most used"


def _stopped(tool: SeenTool) -> str:
    causes = ", ".join(f"{number:,} {code}" for code, number in sorted(tool.stopped.items()))
    return f"{calls(tool.stopped.total())} denied or not approved ({causes})"


def _values(place: SeenValues) -> str:
    parts = [f"{quoted(value)} {times(number)}" for value, number in place.few_values]
    told = {"string", "boolean"} if parts else set()
    if place.has_range:
        low, high = place.lowest[0], place.highest[0]
        parts.append(repr(low) if low == high else f"{low!r} to {high!r}")
        told.add("number")
    if place.exceptions:
        parts.append(f"something else {times(place.exceptions)}")
    parts += [KINDS.get(kind, kind) for kind in sorted(place.types.keys() - told)]
    return ", ".join(parts)
