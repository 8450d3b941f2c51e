"""Narrow rules for what people have always approved. Only `accept` changes a policy, in an admin's name.

Of all that an agent wrote, a rule takes one resource, if a glob would read it literally, and numbers.
Of the facts that the cards showed, it takes only numbers.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from actions.context.past import batches
from actions.models import Action, Decision
from actions.states import State
from audit.canonical import canonical, digest
from intents import catalog, entries
from intents.engine import policy as engine
from intents.engine.context import MAX_AMOUNT, WORD, at
from intents.engine.definitions import OperationDefinition
from intents.engine.facts import facts_of
from intents.engine.mistakes import glob_mistake
from intents.engine.policy import Verdict
from intents.models import Policy, PolicyVersion

LOOKED_AT = 2000  # an intent's newest cards
ENOUGH = 10
SHOWN = 20
REASON = "People have always approved such calls"
NUMBERS = {int, float}
Rule = dict[str, Any]  # as in a configuration file


@dataclass(frozen=True)
class Suggestion:
    version: PolicyVersion
    operation: str
    entry: str
    number: int  # of the ASK rule that it goes just ahead of
    rule: Rule
    approvals: int
    unlimited: list[str]  # the arguments that may hold anything
    unlimited_facts: list[str]  # the labels of the shown values that may
    without_facts: int  # approvals that were not counted, since their cards lacked today's facts

    @property
    def key(self) -> str:
        """Stands for exactly what an admin was shown."""
        return digest(canonical([self.version.pk, self.entry, self.number, self.rule]))

    @property
    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.version.document)
        rules = _rules(document["verdicts"][self.entry])
        rules.insert(self.number - 1, self.rule)
        document["verdicts"][self.entry] = rules
        return document

    @property
    def proposed_policy(self) -> engine.Policy:
        return engine.read_policy(self.document, self.version.number + 1)


@dataclass
class Cases:
    """The approved calls that one rule asked about, for one operation and resource."""

    count: int = 0
    values: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))  # None for any text
    shown: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))  # likewise, by label
    without_facts: int = 0

    def add(self, action: Action, operation: OperationDefinition) -> None:
        facts = json.loads(action.facts_text or "{}")
        if any(name not in facts for name in operation.fact_names):
            self.without_facts += 1
            return
        self.count += 1
        for name, value in action.envelope["arguments"].items():
            self.values[name].append(_number_or_none(value))
        for label, path in _held_paths(operation).items():
            self.shown[label].append(_number_or_none(next(iter(at(path, facts)), None)))


def _number_or_none(value: Any) -> Any:
    return value if isinstance(value, int | float) else None


def _held_paths(operation: OperationDefinition) -> dict[str, str]:
    """Of the values that a card shows and holds, by their label."""
    return {
        label: f"{fact.name}.{path}"
        for fact in facts_of(operation)
        for label, path in fact.show.items()
        if label not in fact.volatile
    }


def suggest(version: PolicyVersion) -> list[Suggestion]:
    """For an intent's current version, those with the most approvals first."""
    operations = {each.operation.name: each.operation for each in catalog.definitions()}
    verdicts = json.loads(version.document).get("verdicts", {})
    found = []
    for (name, resource, entry, asking), cases in _always_approved(version.name, operations).items():
        operation = operations[name]
        if entry not in version.compiled.keys_for(name, operation.tags):
            continue
        try:
            number = _place(_rules(verdicts[entry]), json.loads(asking), resource)
            terms = [f"operation == {json.dumps(name)}"] if entry != name else []
            if when := json.loads(asking).get("when"):
                terms.append(f"({when}\n)" if "//" in when else f"({when})")  # it may end in a comment
            limits = {
                label: _fact_limit(path, cases.shown[label]) for label, path in _held_paths(operation).items()
            }
            terms += [*_limits(operation.arguments, cases), *filter(None, limits.values())]
            rule = {"resources": [resource], "when": " && ".join(terms), "reason": REASON, "verdict": "ALLOW"}
            rule = {key: value for key, value in rule.items() if value}
            engine.read_rule(rule, guardrail=False)
        except ValueError:  # no narrow rule can say it
            continue
        unlimited = sorted(key for key, values in cases.values.items() if None in values)
        labels = [label for fact in facts_of(operation) for label in fact.show if not limits.get(label)]
        found.append(
            Suggestion(
                version, name, entry, number, rule, cases.count, unlimited, labels, cases.without_facts
            )
        )
    return sorted(found, key=lambda each: (-each.approvals, each.key))[:SHOWN]


@transaction.atomic
def accept(suggestion: Suggestion, who: str) -> Policy:
    policy = Policy.objects.select_for_update().filter(current=suggestion.version).first()
    if policy is None:
        raise ValidationError("The intent has changed since.")
    policy.verdicts = suggestion.document["verdicts"]
    policy.full_clean()
    policy.save()
    entries.saved(policy, who)
    return policy


def _always_approved(
    intent: str, operations: Mapping[str, OperationDefinition]
) -> dict[tuple[str, str, str, str], Cases]:
    """By operation, resource, entry and the rule that asked, as JSON."""
    cards = Action.objects.filter(session__version__name=intent, verdict=Verdict.ASK, pruned_at=None)
    oldest = cards.order_by("-pk").values_list("pk", flat=True)[LOOKED_AT - 1 : LOOKED_AT].first() or 0
    approvals = Decision.objects.filter(choice=Decision.Choice.APPROVE)

    @cache
    def rule_at(version: int, entry: str, number: int) -> tuple[str, str]:
        verdicts = json.loads(PolicyVersion.objects.get(name=intent, number=version).document)["verdicts"]
        return entry, canonical(_rules(verdicts[entry])[number - 1])

    found: dict[tuple[str, str, str, str], Cases] = defaultdict(Cases)
    rejected = set()
    for batch in batches(cards.filter(pk__gte=oldest).defer("result_text", "definition_text", "shown_text")):
        voted = set(approvals.filter(action__in=batch).values_list("action", flat=True))
        for action in batch:
            asked = action.ruling.asking
            if action.state == State.REJECTED:  # as is one that was amended
                rejected |= {resource.casefold() for resource in action.resources}
            elif action.decided_at and action.pk in voted and all(each.policy == intent for each in asked):
                rules = {rule_at(each.version, each.entry, each.rule) for each in asked}
                if (
                    len(rules) == len(action.resources) == 1
                    and not action.replaces_id
                    and action.operation in operations
                ):
                    key = action.operation, action.resources[0], *rules.pop()
                    found[key].add(action, operations[action.operation])
    return {
        key: each for key, each in found.items() if each.count >= ENOUGH and key[1].casefold() not in rejected
    }


def _place(rules: list[Rule], asking: Rule, resource: str) -> int:
    """Just ahead of the rule that asked, so that every rule above it still comes first."""
    index = rules.index(asking)
    globs = engine.read_rule(asking, guardrail=False).resources
    if "*" in resource or not resource.isprintable() or glob_mistake(resource):
        raise ValueError("a glob has no way to spell it, or the admin's form would not keep it")
    if globs and not globs.match(resource):
        raise ValueError("it only resembles what the rule names")
    # A last DENY for all that is left says no more than an unset row does.
    following = rules[index:] if rules[-1].keys() & {"when", "resources"} else rules[index:-1]
    if any(rule["verdict"] == Verdict.DENY for rule in following):
        raise ValueError("it would come ahead of a DENY")
    if any(
        rule["verdict"] == Verdict.ALLOW and rule.get("resources") == [resource] for rule in rules[:index]
    ):
        raise ValueError("it has a rule of its own already")
    return index + 1


def _limits(schema: dict[str, Any], cases: Cases) -> Iterator[str]:
    declared, names = schema.get("properties", {}), sorted(cases.values)
    if not all(name in declared and WORD.fullmatch(name) for name in names):
        raise ValueError("only names that an admin wrote go into a condition")
    if len(names) < len(declared) or schema.keys() - {"type", "properties", "required"}:
        yield f"args.all(name, name in {json.dumps(names)})"
    for name in names:
        numeric = isinstance(declared[name], dict) and declared[name].get("type") in ("number", "integer")
        if limit := _limit(f"args.{name}", cases.values[name], numeric):
            if len(cases.values[name]) < cases.count:
                yield f"(!has(args.{name}) || {limit})"
            else:
                yield limit if name in schema.get("required", ()) else f"has(args.{name}) && {limit}"


def _fact_limit(path: str, values: list[Any]) -> str:
    """For a shown value that was always a number, or always true or false. If it is missing, it asks."""
    steps, kinds = path.split("."), set(map(type, values))
    if not (kinds <= NUMBERS or kinds == {bool}) or not all(map(WORD.fullmatch, steps)):
        return ""
    places = [".".join(["facts", *steps[:end]]) for end in range(2, len(steps) + 1)]
    there = [f"has({each}) && type({each}) == map" for each in places[:-1]]
    return " && ".join([*there, f"has({places[-1]})", _limit(places[-1], values, numeric=False)])


def _limit(argument: str, values: list[Any], numeric: bool) -> str:
    kinds = set(map(type, values))
    if kinds == {type(None)}:
        return ""
    if kinds == {bool}:
        return f"{argument} in {json.dumps(sorted(set(values)))}"
    if not kinds <= NUMBERS or max(map(abs, values)) >= MAX_AMOUNT:
        raise ValueError("its values have no ceiling in common")
    # A floor too, or a ceiling of 50 would let -1,000,000 through. Comparing text would be an error.
    limit = f"{argument} >= {min(values)!r} && {argument} <= {max(values)!r}"
    return limit if numeric else f"type({argument}) in [int, double] && {limit}"


def _rules(value: str | list[Rule]) -> list[Rule]:
    return [{"verdict": value}] if isinstance(value, str) else list(value)
