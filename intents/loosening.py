"""Says in words what an edit lets through that did not get through before.

Rules are compared as they are written, so a case may be named that no real call could meet.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .engine.decide import VERDICT_ORDER, review_for
from .engine.policy import EVERY, TAG, Policy, Review, Rule, Verdict
from .models import Policy as PolicyRow
from .models.fields import format_seconds
from .models.operations import defined_operations
from .upkeep import hides

# Stands for any intent, from which a guardrail without reviewers borrows its own.
ANY_INTENT = Policy("", 0, False, {}, reviewers=("the intent's reviewers",), self_approval=True)
THRESHOLD = re.compile(r"\s*([\w.]+)\s*([<>])(=?)\s*(-?[0-9]{1,15}(?:\.[0-9]+)?)\s*")


class RuleWithReview(NamedTuple):
    rule: Rule
    review: Review


Chain = list[RuleWithReview]  # the first whose rule matches decides, and the last always matches


def policies_in_force() -> list[Policy]:
    return [row.current.compiled for row in PolicyRow.objects.select_related("current") if row.current]


def by_editing(old: Policy, new: Policy) -> list[str]:
    subjects = {each.name: (each.name, list(each.tags)) for each in defined_operations()}
    in_use = {key for name, tags in subjects.values() for key in (name, *(TAG + tag for tag in tags), EVERY)}
    for key in (old.verdicts.keys() | new.verdicts.keys()) - in_use:  # they wait for an operation
        subjects[key] = ("", [key.removeprefix(TAG)]) if key.startswith(TAG) else (key, [])
    guardrails = [] if new.guardrail else [each for each in policies_in_force() if each.guardrail]
    names = defaultdict(list)
    for label, subject in sorted(subjects.items()):
        for change in _changes(_chains(old, *subject), _chains(new, *subject)):
            names[change].append(label)
        for guardrail in guardrails if _lets_through(new, *subject) else ():
            for change in _looser_inherited_reviews(guardrail, old, new, *subject):
                names[change].append(f"{label} under {guardrail.name}")
    return [*(f"{', '.join(labels)}: {change}" for change, labels in names.items()), *_limits(old, new)]


def by_removing(guardrail: Policy) -> list[str]:
    return by_editing(guardrail, replace(guardrail, verdicts={}))


def by_retagging(policy: Policy, operation: str, old: Collection[str], new: Collection[str]) -> list[str]:
    changes = _changes(_chains(policy, operation, old), _chains(policy, operation, new))
    return [f"{operation} under {policy.name}: {change}" for change in changes]


def by_defining(policy: Policy, operation: str, tags: Collection[str]) -> list[str]:
    """An operation that is not defined is denied, as it is by an intent with no verdicts."""
    before = _chains(replace(policy, verdicts={}), operation, ())
    changes = _changes(before, _chains(policy, operation, tags))
    return [f"{operation} under {policy.name}: {change}" for change in changes]


def _lets_through(intent: Policy, operation: str, tags: Collection[str]) -> bool:
    chains = _chains(intent, operation, tags)
    return all(any(each.rule.verdict != Verdict.DENY for each in chain) for chain in chains)


def _looser_inherited_reviews(
    guardrail: Policy, old: Policy, new: Policy, operation: str, tags: Collection[str]
) -> list[str]:
    """A guardrail that names no reviewers asks the intent's, even where the intent itself asks nobody."""
    rules = [rule for key in guardrail.keys_for(operation, tags) for rule in guardrail.verdicts[key]]
    pairs = (
        [RuleWithReview(rule, review_for(intent, guardrail, rule)) for intent in (old, new)] for rule in rules
    )
    return list(dict.fromkeys(_describe(*pair) for pair in pairs if _is_looser(*pair)))


def _chains(policy: Policy, operation: str, tags: Collection[str]) -> list[Chain]:
    """The strictest of them decides. In a guardrail, each tag's rules follow the operation's own."""
    entries = {key: policy.verdicts[key] for key in policy.keys_for(operation, tags)}
    lists = list(entries.values())
    if policy.guardrail:
        tagged = [rules for key, rules in entries.items() if key.startswith(TAG)]
        lists = [*(entries.get(operation, ()) + rules for rules in tagged or [()]), entries.get(EVERY, ())]
    unset = Rule(Verdict.ALLOW if policy.guardrail else Verdict.DENY)
    intent = ANY_INTENT if policy.guardrail else policy
    return [
        [RuleWithReview(rule, review_for(intent, policy, rule)) for rule in (*rules, unset)]
        for rules in lists or [()]
    ]


def _changes(old: list[Chain], new: list[Chain]) -> list[str]:
    found = []
    for chain in (each for each in old if each not in new):
        options = [_looser_outcomes(chain, each) for each in new]
        for place, before in enumerate(chain):
            # A call stays as restricted as it was if any one of the new chains keeps it so.
            strictest = min((option[place] for option in options), key=_loosest)
            found += [_describe(before, after) for after in strictest]
    return list(dict.fromkeys(found))


def _loosest(outcomes: list[RuleWithReview]) -> int:
    return max((VERDICT_ORDER[each.rule.verdict] for each in outcomes), default=-1)


def _looser_outcomes(old: Chain, new: Chain) -> list[list[RuleWithReview]]:
    """For each old rule, the looser new ones that a call which it decided can reach."""
    stops_in_new, stops_in_old = _last_reachable_rules(old, new), _last_reachable_rules(new, old)
    return [
        [
            after
            for after, stop_in_old in zip(new[: stop_in_new + 1], stops_in_old, strict=False)
            if place <= stop_in_old
            and _is_looser(before, after)
            and not _resources_are_disjoint(before.rule, after.rule)
        ]
        for place, (before, stop_in_new) in enumerate(zip(old, stops_in_new, strict=True))
    ]


def _last_reachable_rules(chain: Chain, other: Chain) -> list[int]:
    """For each rule, a place in the other chain that none of its calls gets past."""
    same = {_terms(each.rule): place for place, each in reversed(list(enumerate(other)))}
    return [
        same[_terms(rule)]
        if _terms(rule) in same
        else next(place for place, each in enumerate(other) if _includes(each.rule, rule))
        for rule, _ in chain
    ]


def _includes(wide: Rule, narrow: Rule) -> bool:
    """As `hides`, but it also knows that `args.n < 9` includes `args.n < 5`."""
    outer, inner = (THRESHOLD.fullmatch(each.when.source) if each.when else None for each in (wide, narrow))
    if outer and inner and outer.group(1, 2) == inner.group(1, 2):
        within = operator.lt if outer[2] == "<" else operator.gt
        limit, inner_limit = float(outer[4]), float(inner[4])
        if within(inner_limit, limit) or (inner_limit == limit and (outer[3] or not inner[3])):
            wide = replace(wide, when=None)
    return hides(wide, narrow)


def _resources_are_disjoint(first: Rule, second: Rule) -> bool:
    """Whether one names its resources in full, and the other takes none of them."""
    for one, other in ((first.resources, second.resources), (second.resources, first.resources)):
        if one and other and not any("*" in each or other.resemble(each) for each in one.patterns):
            return True
    return False


def _is_looser(before: RuleWithReview, after: RuleWithReview) -> bool:
    if not before.rule.verdict == after.rule.verdict == Verdict.ASK:
        return VERDICT_ORDER[after.rule.verdict] > VERDICT_ORDER[before.rule.verdict]
    old, new = before.review, after.review
    groups = set(old.groups or [""])  # with none, the actor reviews
    late = set(new.escalate_to) - groups
    return (
        new.quorum < old.quorum
        or new.self_approval > old.self_approval
        or not set(new.groups or [""]) <= groups
        or bool(late and (not late <= set(old.escalate_to) or new.escalate_after < old.escalate_after))
    )


def _describe(before: RuleWithReview, after: RuleWithReview) -> str:
    old, new = before.rule, after.rule
    change = f"{old.verdict} → {new.verdict}"
    if old.verdict == new.verdict:
        change = f"{_approvals(before.review)} → {_approvals(after.review)}"
    rules = [new] if _includes(old, new) else [old] if _includes(new, old) else [old, new]
    terms = " and ".join(dict.fromkeys(term for rule in rules for term in _terms(rule)))
    return f"{change}, for some calls {terms}" if terms else change


def _terms(rule: Rule) -> tuple[str, ...]:
    on = [f"on {' or '.join(map(repr, rule.resources.patterns))}"] if rule.resources else []
    return (*on, *([f"where {rule.when.source.strip()}"] if rule.when else []))


def _approvals(review: Review) -> str:
    text = str(review) + " (the actor's own counts)" * bool(review.groups and review.self_approval)
    if review.escalate_to:
        text += f", or after {format_seconds(review.escalate_after)} from {' or '.join(review.escalate_to)}"
    return text


def _limits(old: Policy, new: Policy) -> Iterator[str]:
    if added := sorted(set(new.grantable) - set(old.grantable)):
        yield f"Reviewers may give standing grants for {', '.join(added)}"
    if old.params and new.params != old.params:
        yield "A session's params: " + (
            "another schema, which may admit more" if new.params else "any will do"
        )
    granting: Sequence[str] = ("grant_count", "grant_timeout") if new.grantable else ()
    for name in (
        "ask_timeout",
        "session_timeout",
        *granting,
        "suspend_after_rejections",
        "suspend_after_denials",
    ):
        before, after = getattr(old, name), getattr(new, name)
        if before and (after > before or not after):
            spell = format_seconds if name.endswith("timeout") else str
            label = name.replace("_", " ").capitalize()
            yield f"{label}: {spell(before)} → {spell(after) if after else 'no limit'}"
