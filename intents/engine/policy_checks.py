"""Finds the rules of a policy that can be read, and yet cannot do what their author meant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .condition_checks import Scope, mistakes_in
from .definitions import OperationDefinition
from .mistakes import Mistake, glob_mistakes
from .policy import EVERY, TAG, Policy, Rule
from .shapes import Shape


def policy_mistakes(
    policy: Policy,
    operations: Sequence[OperationDefinition],
    result_keys: Callable[[str], Sequence[str]] = lambda read: (),
) -> Iterator[Mistake]:
    """`operations` are all that are defined. `result_keys` gives those of an operation's results."""
    names = {*(each.name for each in operations), *policy.verdicts}
    for key, rules in policy.verdicts.items():
        covered = [
            each
            for each in (operations if any(rule.when for rule in rules) else ())
            if key in policy.keys_for(each.name, each.tags)
        ]
        arguments = [Shape.of(each.arguments) for each in covered]
        facts = [_shape_of_facts(each, result_keys) for each in covered if _read_facts(rules)]
        scope = Scope(names, arguments, policy.params, key == EVERY or key.startswith(TAG), facts)
        for number, rule in enumerate(rules, 1):
            for mistake in dict.fromkeys(_rule_mistakes(rule, scope)):
                yield replace(
                    mistake, field="verdicts", text=f"{key}: rule {number}: {mistake.field}: {mistake.text}"
                )


def _read_facts(rules: Sequence[Rule]) -> bool:
    return any(rule.when and rule.when.needs.facts for rule in rules)


def _shape_of_facts(operation: OperationDefinition, result_keys: Callable[[str], Sequence[str]]) -> Shape:
    keys = {entry["name"]: result_keys(entry["read"]) for entry in operation.facts}
    keys |= operation.inspected_facts
    results = {
        name: {"properties": {key: {} for key in each}, "additionalProperties": not each}
        for name, each in keys.items()
    }
    return Shape.of({"properties": results})


def _rule_mistakes(rule: Rule, scope: Scope) -> Iterator[Mistake]:
    if rule.resources:
        yield from glob_mistakes(rule.resources.patterns)
    if rule.when:
        yield from mistakes_in(rule.when.source, scope)
