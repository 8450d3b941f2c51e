"""The verdict on one call: identity, intent and guardrails each have their say, and the strictest wins."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from .condition_work import Meter
from .conditions import Condition, ConditionError
from .context import MAX_CANDIDATES, Context, Id, Needs, candidates
from .policy import TAG, HeldPermission, Policy, Review, Rule, Verdict, lookalike_of
from .reasons import Code, Reason, quoted

NO_USE_RETRYING = "Trying again will not help."
LOOKING_UP = "Sayso is looking up facts about the target, on which the verdict depends."
PLAIN_ASK = Rule(Verdict.ASK)
WOULD_HAVE = {Verdict.ALLOW: "allowed", Verdict.ASK: "asked a person about", Verdict.DENY: "denied"}
BECAUSE = {
    Code.UNKNOWN_OPERATION: ", because the operation is not defined",
    Code.CONDITION_ERROR: ", because a rule could not be evaluated",
}


@dataclass(frozen=True)
class Call:
    operation: str
    resources: tuple[str, ...]
    args: Mapping[str, Any]
    actor: str
    tags: tuple[str, ...] = ()
    session: Mapping[str, Any] = field(default_factory=dict)  # id, agent, intent and params
    spends: Mapping[str, Fraction] = field(default_factory=dict)  # what it adds to each total
    context: Context = field(default_factory=Context)
    args_from_facts: frozenset[str] = frozenset()  # absent from `args` until the facts are there
    may_quote_facts: bool = False  # in its messages, which is only for an admin
    any_arguments: bool = False  # no condition is evaluated, so only a DENY is final
    defined: bool = True  # if not, it is a tool of the caller's own, which only an observed session may use


@dataclass(frozen=True)
class Authority:
    permissions: Sequence[HeldPermission]
    intents: Sequence[Policy]  # the version that the session began with and, if newer, the current one
    guardrails: Sequence[Policy] = ()
    observed: bool = False  # the intents give no verdict, but a guardrail still borrows their reviewers

    @property
    def in_force(self) -> tuple[Policy, ...]:
        return tuple(self.guardrails) if self.observed else (*self.intents, *self.guardrails)

    def needs(self, operation: str, tags: Sequence[str]) -> Needs:
        """What a call of this operation must have in its context."""
        policies = (*self.intents, *self.guardrails)
        return Needs.of(policy.needs(policy.keys_for(operation, tags)) for policy in policies)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    code: Code
    message: str
    policy: str = ""
    version: int = 0
    entry: str = ""  # the key in the policy's verdicts
    rule: int = 0  # counted from 1
    reviews: tuple[Review, ...] = ()
    intent_verdict: str = ""  # with the code OBSERVED: what the intent would have said

    @property
    def place(self) -> tuple[str, int, str, int]:
        """Identifies the rule that it comes from."""
        return self.policy, self.version, self.entry, self.rule


@dataclass(frozen=True)
class Ruling:
    findings: tuple[Finding, ...]  # the one that decides comes first

    @classmethod
    def denial(cls, reason: Reason) -> Self:
        """One that no policy gave."""
        return cls((Finding(Verdict.DENY, reason.code, reason.message),))

    @property
    def verdict(self) -> Verdict:
        return self.findings[0].verdict

    @property
    def reason(self) -> Reason:
        return Reason(self.findings[0].code, self.findings[0].message)

    @property
    def intent_verdict(self) -> str:
        """Empty unless an intent that is not in force had its say."""
        return next((each.intent_verdict for each in self.findings if each.intent_verdict), "")

    @property
    def asking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == Verdict.ASK]

    @property
    def reviews(self) -> tuple[Review, ...]:
        return tuple(sorted({review for finding in self.findings for review in finding.reviews}))


def decide(call: Call, authority: Authority) -> Ruling:
    """While the call's facts have not been looked up, only a DENY is final."""
    if not call.resources or not authority.intents:
        return Ruling((Finding(Verdict.DENY, Code.OUTSIDE_INTENT, "No intent or resource to judge by."),))
    if not call.defined and (refusal := _refuse_undefined(call.operation, authority)):
        return Ruling.denial(refusal)
    judge = _Judge(call, authority)
    found = [*judge.of_permissions(), *judge.of_policies(authority.in_force)]
    if authority.observed:
        found.append(_observe(call, authority))
    return Ruling(tuple(sorted(found, key=_precedence)))


def too_alike(name: str, other: str) -> Reason:
    """A host might take one for the other, and the call would have passed by the other's rules."""
    message = f"There is no operation {name}, and it looks too much like {other}. Use that very name."
    return Reason(Code.UNKNOWN_OPERATION, f"{message} If it is another tool, an admin must define it.")


def _refuse_undefined(name: str, authority: Authority) -> Reason | None:
    if not authority.observed:
        return Reason(Code.UNKNOWN_OPERATION, f"There is no operation {quoted(name)}.")
    for guardrail in authority.guardrails:
        if name not in guardrail.verdicts and (other := lookalike_of(name, guardrail.verdicts)):
            return too_alike(name, other)
    return None


def _observe(call: Call, authority: Authority) -> Finding:
    """Allows the call, and notes what the intent would have said."""
    intent = authority.intents[-1]
    if not intent.name:
        return Finding(Verdict.ALLOW, Code.OBSERVED, "The agent is observed: no intent is in force.")
    message = f"The agent is observed: the intent {intent.name} is not in force."
    if call.defined:
        # A judge of its own, so that the intent's conditions use up none of the guardrails' work limit.
        said = min(_Judge(call, authority).of_policies(authority.intents), key=_precedence)
    else:
        said = Finding(Verdict.DENY, Code.UNKNOWN_OPERATION, "", intent.name, intent.version)
    if said.code == Code.LOOKING_UP:
        return Finding(Verdict.ALLOW, Code.OBSERVED, message)
    message += f" It would have {WOULD_HAVE[said.verdict]} this call{BECAUSE.get(said.code, '')}."
    return Finding(Verdict.ALLOW, Code.OBSERVED, message, *said.place, intent_verdict=said.verdict)


def review_for(intent: Policy, policy: Policy, rule: Rule = PLAIN_ASK) -> Review:
    """A rule's word outranks its policy's. A guardrail that names no reviewers borrows the intent's."""
    groups = rule.reviewers or policy.reviewers
    if groups or policy is intent:
        own = not groups if policy.self_approval is None else policy.self_approval
        review = Review(groups, rule.quorum or policy.quorum or 1, own)
        if policy is intent and not rule.reviewers:  # nobody stands in for a rule's or a guardrail's own
            return replace(review, escalate_to=intent.escalate_to, escalate_after=intent.escalate_after)
        return review
    usual = review_for(intent, intent)
    quorum = max(usual.quorum, rule.quorum or policy.quorum or 1)
    return replace(
        usual, quorum=quorum, self_approval=usual.self_approval and policy.self_approval is not False
    )


VERDICT_ORDER = {Verdict.DENY: 0, Verdict.ASK: 1, Verdict.ALLOW: 2}
CODE_ORDER = {code: place for place, code in enumerate(Code)}


def _precedence(finding: Finding) -> tuple[object, ...]:
    return VERDICT_ORDER[finding.verdict], CODE_ORDER[finding.code], finding.policy, -finding.version


class _Judge:
    def __init__(self, call: Call, authority: Authority) -> None:
        self.call = call
        self.authority = authority
        self.permissions = [
            permission for permission in authority.permissions if permission.covers(call.operation, call.tags)
        ]
        self.answers: dict[tuple[str, str], bool | ConditionError] = {}
        lists, facts = call.context.lists, call.context.facts or {}
        self.meter = Meter({"args": call.args, "session": call.session, "lists": lists, "facts": facts})

    def of_permissions(self) -> Iterator[Finding]:
        call = self.call
        for resource in call.resources if call.defined else ():  # without a definition, no credential is lent
            if not any(permission.resources.match(resource) for permission in self.permissions):
                what = f"{call.operation} on {quoted(resource)}"
                message = f"{call.actor} has no permission for {what}. {NO_USE_RETRYING}"
                yield Finding(Verdict.DENY, Code.FORBIDDEN, message)
                return

    def of_policies(self, policies: Sequence[Policy]) -> list[Finding]:
        found: dict[tuple[object, ...], Finding] = {}
        for resource in self.call.resources:
            for finding in self.findings(resource, policies):
                # A rule that matches a thousand resources is reported once, with the first.
                found.setdefault((finding.code, finding.place), finding)
        return list(found.values())

    def findings(self, resource: str, policies: Sequence[Policy]) -> Iterator[Finding]:
        call = self.call
        for policy in policies:
            entries = policy.keys_for(call.operation, call.tags)
            own_rule_matched = False
            for entry in entries:
                if not (own_rule_matched and entry.startswith(TAG)):
                    matched = yield from self.first_match(policy, entry, resource)
                    own_rule_matched |= matched and entry == call.operation
            if not entries and not policy.guardrail:
                message = f"The intent {policy.name} does not include {call.operation}. {NO_USE_RETRYING}"
                yield Finding(Verdict.DENY, Code.OUTSIDE_INTENT, message, policy.name, policy.version)

    def first_match(self, policy: Policy, entry: str, resource: str) -> Generator[Finding, None, bool]:
        """Yields what the entry says, and returns whether one of its rules settled it."""
        place = policy.name, policy.version, entry
        for number, rule in enumerate(policy.verdicts[entry], 1):
            exact = rule.resources is None or rule.resources.match(resource)
            restricts = rule.verdict != Verdict.ALLOW
            if not (exact or (restricts and rule.resources and rule.resources.resemble(resource))):
                continue
            if self.waits_for_facts(rule):
                if rule.verdict == Verdict.DENY:  # it cannot save the call from the rules below it
                    continue
                yield Finding(Verdict.ASK, Code.LOOKING_UP, LOOKING_UP, *place, number)
                return True
            answer = True if rule.when is None else self.evaluate(rule.when, resource)
            if isinstance(answer, ConditionError):
                message = f"Rule {number} of {policy.name} could not be evaluated{self.cause(rule, answer)}"
                yield Finding(Verdict.DENY, Code.CONDITION_ERROR, message, *place, number)
                return True
            if answer:
                code, message = _explain(policy, rule, f"{self.call.operation} on {quoted(resource)}")
                yield Finding(rule.verdict, code, message, *place, number, self.reviews(policy, rule))
                # A lookalike name draws the rule's restriction, but no shelter from the rules below it.
                if exact or rule.verdict == Verdict.DENY:
                    return True
        if not policy.guardrail:
            message = (
                f"No rule of the intent {policy.name} covers {self.call.operation} on {quoted(resource)} "
                f"with these arguments. {NO_USE_RETRYING}"
            )
            yield Finding(Verdict.DENY, Code.OUTSIDE_INTENT, message, *place)
        return False

    def rests_on_facts(self, rule: Rule) -> bool:
        return bool(rule.when and rule.when.rests_on_facts(self.call.args_from_facts))

    def waits_for_facts(self, rule: Rule) -> bool:
        if self.call.any_arguments:
            return rule.when is not None
        return self.call.context.facts is None and self.rests_on_facts(rule)

    def cause(self, rule: Rule, error: ConditionError) -> str:
        if self.rests_on_facts(rule) and not self.call.may_quote_facts:
            return " on the arguments and on what Sayso looked up. An admin can see why."
        return f": {quoted(str(error))}. Check that every argument is present and of the right type."

    def evaluate(self, condition: Condition, resource: str) -> bool | ConditionError:
        key = condition.source, resource if "resource" in condition.source else ""
        if key not in self.answers:
            call = self.call
            variables = {
                "operation": call.operation,
                "resource": resource,
                "args": call.args,
                "actor": call.actor,
                "session": call.session,
            }
            try:
                self.answers[key] = condition.holds_for(
                    variables, call.context, call.spends, self.trusted, self.meter
                )
            except ConditionError as error:
                self.answers[key] = error
        return self.answers[key]

    @cached_property
    def candidates(self) -> set[Id]:
        return set(candidates(dict(self.call.args)))

    def trusted(self, kind: str, value: Id) -> bool:
        # Only these were looked up, so for any other value a "no" would be a guess.
        if value not in self.candidates:
            raise ValueError(f"trusted() takes one of the first {MAX_CANDIDATES} values in the arguments")
        return (kind, value) in self.call.context.trusted

    def reviews(self, policy: Policy, rule: Rule) -> tuple[Review, ...]:
        if rule.verdict != Verdict.ASK:
            return ()
        intents = self.authority.intents if policy.guardrail else [policy]
        return tuple(review_for(intent, policy, rule) for intent in intents)


def _explain(policy: Policy, rule: Rule, what: str) -> tuple[Code, str]:
    who = f"The {'guardrail' if policy.guardrail else 'intent'} {policy.name}"
    reason = rule.reason or (policy.description if policy.guardrail else "")
    why = f": {reason.strip().rstrip('.')}." if reason else "."
    if rule.verdict == Verdict.ALLOW:
        return Code.ALLOWED, f"{who} allows {what}{why}"
    if rule.verdict == Verdict.ASK:
        return Code.AWAITING_APPROVAL, f"{who} asks a person about {what}{why}"
    return (
        Code.GUARDRAIL if policy.guardrail else Code.OUTSIDE_INTENT,
        f"{who} denies {what}{why} {NO_USE_RETRYING}",
    )
