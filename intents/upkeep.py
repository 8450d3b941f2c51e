"""Warnings about a configuration that is valid, but probably not what its author meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.apps import apps
from django.contrib.auth.models import User

from . import vocabulary
from .engine.context import Needs
from .engine.decide import review_for
from .engine.definitions import OperationDefinition
from .engine.globs import Globs
from .engine.mistakes import NEARLY_THE_SAME, did_you_mean, near_name
from .engine.policy import EVERY, TAG, Review, Rule, Verdict
from .engine.policy import Policy as Rules
from .models import Adjustment, Agent, AgentToken, Operation, Permission, Policy
from .models.fields import Named
from .models.operations import defined_operations

Operations = Sequence[OperationDefinition]


@dataclass(frozen=True)
class Concern:
    text: str
    row: Named | None = None  # where to put it right


def mistakes() -> Iterator[Concern]:
    """Saving refuses most of these. But release 1 did not, and an operation can change under a rule."""
    operations = defined_operations([EVERY])
    for model in (each for each in apps.get_models() if issubclass(each, Named)):
        for row in model._default_manager.all():
            yield from _mistakes_of(row, operations)


def _mistakes_of(row: Named, operations: Operations | None = None) -> Iterator[Concern]:
    kind = row.type if isinstance(row, Policy) else row._meta.verbose_name
    for mistake in row.mistakes(operations) if isinstance(row, Policy) else row.mistakes():
        yield Concern(f"The {kind} {row} may not work as meant: {mistake.field}: {mistake.text}.", row)


def concerns_about(row: Named) -> list[Concern]:
    """For its own page, which must not take longer for every schema of a large API."""
    found = list(_mistakes_of(row))
    if isinstance(row, Policy | Permission):
        found += _of_rules(defined_operations(), row)
    elif isinstance(row, Operation):
        found += _misspelt_tags([row])
    return found


def concerns() -> Iterator[Concern]:
    yield from mistakes()
    operations = defined_operations()
    yield from _of_rules(operations)
    for adjustment in Adjustment.objects.waiting():
        yield Concern(f"The adjustment {adjustment} waits for an operation of that name to be imported.")
    yield from _misspelt_tags(Operation.objects.only("name", "tags"))
    policies = _policies().values()
    read = vocabulary.read_by(Needs.of(rules.needs() for rules in policies))
    for kind, name in sorted(vocabulary.declared() - read):
        yield Concern(f"No rule reads the {kind} {name}. If it is misspelt, the rules do not see it.")
    intents = [rules for rules in policies if not rules.guardrail]
    if observed := list(Agent.objects.filter(mode=Agent.Mode.OBSERVE).prefetch_related("intents")):
        without_intent = [each.name for each in observed if not (each.intent_id or each.intents.all())]
        yield from _unanswerable_guardrails(without_intent) if without_intent else ()
    elif left := [each.name for each in operations if not any(_entries(one, each) for one in intents)]:
        yield Concern(f"No intent covers {_some(left)}, so no agent can use {'them' if left[1:] else 'it'}.")


def _unanswerable_guardrails(agents: list[str]) -> Iterator[Concern]:
    """With no intent to borrow reviewers from, a guardrail that names none asks the actor."""
    no_intent = Rules("", 0, False, {})
    for row, guardrail in _policies().items():
        asking = (
            rule for each in guardrail.verdicts.values() for rule in each if rule.verdict == Verdict.ASK
        )
        reviews = (review_for(no_intent, guardrail, rule) for rule in asking if guardrail.guardrail)
        if any(not each.groups and (each.quorum > 1 or not each.self_approval) for each in reviews):
            cause = f"The guardrail {row} has cards that nobody could approve for {_some(agents)}"
            yield Concern(f"{cause}, with no intent to borrow reviewers from. Give it reviewers.", row)


def _policies() -> dict[Policy, Rules]:
    return {row: row.current.compiled for row in Policy.objects.select_related("current") if row.current}


def _of_rules(operations: Operations, only: Named | None = None) -> Iterator[Concern]:
    """About all policies and permissions, or `only` one."""
    known = {EVERY, *(each.name for each in operations)}
    known |= {TAG + tag for each in operations for tag in each.tags}
    policies = _policies()
    guardrails = [rules for rules in policies.values() if rules.guardrail]
    people = _People()
    for row, rules in policies.items():
        if only not in (None, row):
            continue
        faults = _undefined([*rules.verdicts, *rules.grantable], known)
        faults += _hidden_rules(rules)
        if not rules.guardrail:
            faults += _open_writes(rules, operations)
            faults += people.shortfalls(row, _reviews(rules, guardrails, operations))
        yield from (Concern(f"The {row.type} {row} {fault}.", row) for fault in faults)
    for permission in Permission.objects.all():
        for fault in _undefined(permission.operations, known) if only in (None, permission) else ():
            yield Concern(f"The permission {permission} {fault}.", permission)


def _entries(policy: Rules, operation: OperationDefinition) -> list[tuple[Rule, ...]]:
    return [policy.verdicts[key] for key in policy.keys_for(operation.name, operation.tags)]


def _undefined(keys: Iterable[str], known: set[str]) -> list[str]:
    return [
        f"names {key}, which is not defined{did_you_mean(key, known)}" for key in sorted(set(keys) - known)
    ]


def _misspelt_tags(rows: Iterable[Operation]) -> Iterator[Concern]:
    """A tag that no policy names, and that is nearly one that a guardrail does, escapes that guardrail."""
    uses = [
        (key.removeprefix(TAG), each)
        for each in _policies().values()
        for key in each.verdicts
        if key.startswith(TAG)
    ]
    named, guarded = {tag for tag, _ in uses}, {tag for tag, policy in uses if policy.guardrail}
    for row in rows if guarded else ():
        for tag in row.tags:
            if (
                tag not in named
                and (near := near_name(tag, guarded, NEARLY_THE_SAME))
                and near not in row.tags
            ):
                yield Concern(f"The operation {row} has the tag {tag}, but a guardrail names {near}.", row)


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def _hidden_rules(policy: Rules) -> Iterator[str]:
    for key, rules in policy.verdicts.items():
        for place, rule in enumerate(rules):
            if earlier := next((n for n, each in enumerate(rules[:place], 1) if hides(each, rule)), None):
                yield f"never reaches rule {place + 1} of {key}, because rule {earlier} matches first"


def hides(earlier: Rule, later: Rule) -> bool:
    """Conditions are compared only as text, so some hidden rules go unnoticed."""
    if earlier.when and earlier.when.source.strip() not in ("true", later.when and later.when.source.strip()):
        return False
    return earlier.resources is None or _covers(earlier.resources, later.resources)


def _covers(wide: Globs, narrow: Globs | None) -> bool:
    # Only a wildcard matches a `*`, so a glob can stand in for every resource that it matches.
    deepest = max(pattern.count("/") for pattern in wide.patterns) + 2
    for pattern in narrow.patterns if narrow else ["**"]:
        segments = (pattern + "/*" if pattern.endswith("**") else pattern).split("/")
        for depth in range(deepest + 1):
            sample = [part for each in segments for part in (["*"] * depth if each == "**" else [each])]
            if not wide.match("/".join(sample)):
                return False
    return True


def _open_writes(intent: Rules, operations: Operations) -> Iterator[str]:
    def always_allows(rules: tuple[Rule, ...]) -> bool:
        return rules[0].verdict == Verdict.ALLOW and hides(rules[0], Rule(Verdict.DENY))

    writes = {each.name: _entries(intent, each) for each in operations if each.writes}
    if names := [name for name, entries in writes.items() if entries and all(map(always_allows, entries))]:
        yield f"allows the write{'s' * (len(names) > 1)} {_some(names)} without any condition"


def _reviews(intent: Rules, guardrails: list[Rules], operations: Operations) -> list[Review]:
    """Every kind of approval that a session under this intent can be asked for."""
    asking = [(intent, rules) for rules in intent.verdicts.values()]
    for operation in operations:
        if any(rule.verdict != Verdict.DENY for rules in _entries(intent, operation) for rule in rules):
            asking += [(policy, rules) for policy in guardrails for rules in _entries(policy, operation)]
    pairs = ((policy, rule) for policy, rules in asking for rule in rules if rule.verdict == Verdict.ASK)
    return sorted({review_for(intent, policy, rule) for policy, rule in pairs})


class _People:
    """Read once, however many intents there are."""

    def __init__(self) -> None:
        self.members: defaultdict[str, set[str]] = defaultdict(set)
        active = User.objects.filter(is_active=True, groups__isnull=False)
        for person, group in active.values_list("username", "groups__name"):
            self.members[group].add(person)
        self.actors: defaultdict[int, set[str]] = defaultdict(set)
        live = AgentToken.objects.filter(revoked_at=None).exclude(actor__is_active=False)
        for token in live.select_related("actor", "group", "agent").prefetch_related("agent__intents"):
            pinned = [token.agent.intent_id] if token.agent.intent_id else []
            for intent in (pinned or [each.pk for each in token.agent.intents.all()]) if token.valid else ():
                self.actors[intent] |= {str(token.actor)} if token.actor else self.members[str(token.group)]

    def shortfalls(self, intent: Policy, reviews: list[Review]) -> Iterator[str]:
        for groups in sorted({review.escalate_to for review in reviews if review.escalate_to}):
            if not any(self.members[group] for group in groups):
                yield f"escalates to {' or '.join(groups)}, which is empty"
        for review in reviews:
            able = {person for group in review.groups for person in self.members[group]}
            until = " before they escalate" * bool(review.escalate_to)
            needs = f"has cards that nobody could approve{until}: they need {review}"
            if not review.groups:
                if review.quorum > 1 or not review.self_approval:
                    yield f"{needs}, which a guardrail makes impossible. Give the intent reviewers"
            elif len(able) < review.quorum:
                yield f"{needs}, and only {len(able)} could give one" if able else f"{needs}, which is empty"
            elif len(able) == review.quorum and not review.self_approval:
                for actor in sorted(able & self.actors[intent.pk]):
                    yield f"{needs}, and {actor} may not approve what an agent does in their own name"
