"""Says in words how an edit to an operation changes what the rules are told, which may loosen them."""

import json
from collections.abc import Collection, Iterator

from . import loosening
from .engine.facts import facts_of
from .engine.policy import Policy
from .models import Operation

EFFECTS = {
    "read": "write → read. Sayso may then run a call twice, and asks for no baseRevision",
    "write": "read → write. Every rule that lets it through then lets a write through",
}


def by_adding(new: Operation) -> Iterator[str]:
    for policy in loosening.policies_in_force():
        yield from loosening.by_defining(policy, new.name, new.tags)
    yield from _trusts(Operation(), new)


def by_editing(old: Operation, new: Operation) -> Iterator[str]:
    policies = loosening.policies_in_force()
    for policy in policies if old.tags != new.tags else ():
        yield from loosening.by_retagging(policy, new.name, old.tags, new.tags)
    yield from _resources(old, new, policies)
    yield from _spends(old, new)
    yield from lost_labels(new.name, _labels(old), _labels(new))
    yield from _trusts(old, new)
    yield from _shielding(old, new)
    yield from _sending(old, new)
    yield from _facts(old, new, policies)
    yield from _shown(old, new)
    if old.effect != new.effect:
        yield f"The effect of {new}: {EFFECTS[new.effect]}"


def lost_labels(name: str, old: Collection[str], new: Collection[str]) -> list[str]:
    return [f"{name} stops marking sessions with the label {each}" for each in sorted({*old} - {*new})]


def _labels(operation: Operation) -> list[str]:
    return [*operation.labels, *(operation.connection.labels if operation.connection else ())]


def _resources(old: Operation, new: Operation, policies: list[Policy]) -> Iterator[str]:
    before, after = (each.resource or [each.name] for each in (old, new))
    if set(before) <= set(after):  # a call must pass on every one of its resources
        return
    readers = ", ".join(policy.name for policy in policies if _reads_resources(policy, new))
    users = f"the permissions, and the rules of {readers}" if readers else "the permissions"
    change = f"{', '.join(before)} → {', '.join(after)}"
    yield f"The resources of {new}: {change}. Check what goes by the old names: {users}"


def _reads_resources(policy: Policy, operation: Operation) -> bool:
    return any(
        rule.resources or (rule.when and "resource" in rule.when.source)
        for key in policy.keys_for(operation.name, operation.tags)
        for rule in policy.verdicts[key]
    )


def _spends(old: Operation, new: Operation) -> Iterator[str]:
    for total, before in old.spends.items():
        after = new.spends.get(total, "nothing")
        numbers = not isinstance(before, str) and not isinstance(after, str)
        if after < before if numbers else after != before:
            yield f"What {new} adds to the total {total}: {before} → {after}"


def _shielding(old: Operation, new: Operation) -> Iterator[str]:
    for name, before in old.fixed.items():
        if new.fixed.get(name) != before:
            yield f"The argument {name} of {new}: {before} → {new.fixed.get(name, 'what the agent sends')}"
    for path in sorted({*old.result.get("mask", ())} - {*new.result.get("mask", ())}):
        yield f"In the results of {new}, {path} is no longer masked"
    if "keep" in old.result and (more := {*new.result.get("keep", ["everything"])} - {*old.result["keep"]}):
        yield f"The results of {new} also keep {', '.join(sorted(more))}"


def _sending(old: Operation, new: Operation) -> Iterator[str]:
    for name in sorted({*old.send, *new.send}):
        before, after = (_place(each.send.get(name)) for each in (old, new))
        if before != after:
            yield f"Where {new} sends {name}: {before} → {after}. Rules still see it under that name"


def _place(placement: object) -> str:
    if isinstance(placement, dict):
        return json.dumps(placement, sort_keys=True, ensure_ascii=False)
    return str(placement or "its default place")


def _facts(old: Operation, new: Operation, policies: list[Policy]) -> Iterator[str]:
    after = {fact.name: fact for fact in facts_of(new.as_definition())}
    for fact in facts_of(old.as_definition()):
        if not (kept := after.get(fact.name)):
            yield f"{new} no longer looks up {fact.name}"
            for policy in policies:  # under a tag or *, where it serves other operations too
                if any(
                    path[:1] == (fact.name,)
                    for path in policy.needs(policy.keys_for(new.name, new.tags)).facts
                ):
                    yield f"A rule of {policy.name} that covers {new} still reads facts.{fact.name}"
        elif kept.read != fact.read:
            yield f"The read that gives {new} its fact {fact.name}: {fact.read} → {kept.read}"
        elif (kept.arguments, kept.resource) != (fact.arguments, fact.resource):
            yield f"{new} looks up {fact.name} with other arguments, so rules and cards may see another thing"


def _shown(old: Operation, new: Operation) -> Iterator[str]:
    after = facts_of(new.as_definition())
    shown = {label: (fact, path) for fact in after for label, path in fact.show.items()}
    for fact in facts_of(old.as_definition()):
        for label, path in fact.show.items():
            if label not in shown:
                yield f"The cards of {new} no longer show {label}, and a change to it stops nothing"
                continue
            source, later = shown[label]
            if (source.name, later) != (fact.name, path):
                yield f"What the cards of {new} show as {label}: {fact.name}.{path} → {source.name}.{later}"
            if label in source.volatile and label not in fact.volatile:
                yield f"{label} becomes volatile: {new} runs even if it has changed since the card showed it"


def _trusts(old: Operation, new: Operation) -> Iterator[str]:
    for kind in sorted({*old.trusts, *new.trusts}):
        fields = (each.trusts.get(kind, "nothing") for each in (old, new))
        before, after = (each if isinstance(each, str) else ", ".join(sorted(each)) for each in fields)
        if before != after:
            yield f"In the results of {new}, trusted as {kind}: {before} → {after}"
