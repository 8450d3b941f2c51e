"""Finds the rules of a policy that can be read, and yet cannot do what their author meant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .condition_checks import Scope, mistakes_in
from .definitions import OperationDefinition
from .mistakes import Mistake, glob_mistakes
from .policy import EVERY, TAG, Policy, Rule
from .shapes import Shape


def policy_mistakes(policy: Policy, operations: Sequence[OperationDefinition]) -> Iterator[Mistake]:
    """`operations` are all that are defined."""
    names = {*(each.name for each in operations), *policy.verdicts}
    for key, rules in policy.verdicts.items():
        covered = [
            Shape.of(each.arguments)
            for each in (operations if any(rule.when for rule in rules) else ())
            if key in policy.keys_for(each.name, each.tags)
        ]
        scope = Scope(names, covered, policy.params, shared=key == EVERY or key.startswith(TAG))
        for number, rule in enumerate(rules, 1):
            for mistake in dict.fromkeys(_rule_mistakes(rule, scope)):
                yield replace(
                    mistake, field="verdicts", text=f"{key}: rule {number}: {mistake.field}: {mistake.text}"
                )


def _rule_mistakes(rule: Rule, scope: Scope) -> Iterator[Mistake]:
    if rule.resources:
        yield from glob_mistakes(rule.resources.patterns)
    if rule.when:
        yield from mistakes_in(rule.when.source, scope)
