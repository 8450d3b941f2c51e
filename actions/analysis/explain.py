"""What would become of a call, by the checks of a real submission. Nothing is stored or run."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db import transaction

from actions import checks, submit
from actions.context.gather import Stage, context_of
from actions.models import Action
from audit.canonical import canonical
from intents import authority, reviewers
from intents.admin.config_forms import JsonInput
from intents.engine import schemas
from intents.engine.context import Context, Id, Needs
from intents.engine.decide import Authority, Finding, Ruling, decide
from intents.engine.policy import Review, Verdict
from intents.engine.reasons import Denied
from intents.models import Agent, Policy, Session
from intents.models.fields import LinesInput

from . import given_facts

NOT_INSPECTED = (
    "Only the resources that the arguments name were judged. In a real call the target may report more, "
    "such as the tables behind a view, a cascade or a trigger."
)


@dataclass(frozen=True)
class Explanation:
    ruling: Ruling
    resources: list[str]
    unsatisfiable_reviews: list[Review]  # the approvals that too few people could give
    note: str = ""  # why a real submission may fare worse

    @property
    def needs(self) -> list[str]:
        asked = self.ruling.reviews if self.ruling.verdict == Verdict.ASK else ()
        return [
            f"{each}{', which too few people can give' * (each in self.unsatisfiable_reviews)}"
            for each in asked
        ]

    @property
    def reasons(self) -> list[tuple[Finding, str]]:
        """Each finding, the deciding one first, with the place that it comes from."""
        return [(finding, place_of(finding)) for finding in self.ruling.findings]


@dataclass(frozen=True)
class AssumedContext:
    """Stand in for all that has really happened, halts included, so that the answer is always the same."""

    totals: dict[str, Fraction]
    actor_totals: dict[str, Fraction]
    trusted: frozenset[tuple[str, Id]]

    def rule_on(self, action: Action) -> Ruling:
        needs = _needs(action)
        context = context_of(action, Needs(lists=needs.lists), Stage.SUBMISSION)
        totals = {
            total: (self.actor_totals if total.seconds else self.totals).get(total.name, Fraction())
            for total in needs.totals
        }
        return _decide(action, replace(context, totals=totals, trusted=self.trusted))


def _powers(action: Action) -> Authority:
    return authority.authority_in(action.session)


def _needs(action: Action) -> Needs:
    return _powers(action).needs(action.operation, action.tags)


def _decide(action: Action, context: Context) -> Ruling:
    """Whoever asks has typed the facts, so a message may quote them."""
    return decide(replace(checks.call_of(action, context), may_quote_facts=True), _powers(action))


def _rule_on(action: Action) -> Ruling:
    return checks.rule_on(action, Stage.SUBMISSION, may_quote_facts=True)


def place_of(finding: Finding, version: bool = True) -> str:
    parts = [finding.policy and finding.policy + f" v{finding.version}" * version, finding.entry]
    return ", ".join(filter(None, [*parts, f"rule {finding.rule}" if finding.rule else ""])) or finding.code


@transaction.atomic
def explain(
    intent: Policy,
    actor: User,
    operation: str,
    arguments: dict[str, Any],
    resource: str = "",
    agent: Agent | None = None,
    params: dict[str, Any] | None = None,
    counts: dict[str, int] | None = None,
    labels: list[str] | None = None,
    premises: AssumedContext | None = None,
    facts: dict[str, Any] | None = None,
) -> Explanation:
    """Judges the call as if it came in a session that has just begun under the intent's current version.

    `facts` stand in for the look-ups. Raises UnusableFacts.
    """
    assert intent.current  # noqa: S101
    name = agent.name if agent else ""
    session = Session(agent=name, actor=actor, version=intent.current, params_text=canonical(params or {}))
    session.observed = bool(
        agent and agent.observed and not premises
    )  # a policy's tests are about the intent
    session.counts, session.labels = counts or {}, dict.fromkeys(labels or (), "")
    sent = {"arguments": arguments, "resource": resource or None, "baseRevision": "any"}
    action = Action(session=session, agent=name, actor=actor, operation=operation, resource=resource)
    try:
        if not premises:
            authority.check_not_halted(name)
        action.envelope_text = canonical({**sent, "arguments": submit.describe(action, session, sent)})
        rule_on = premises.rule_on if premises else _rule_on
        given_facts.check(action.definition.operation, facts or {})
        ruling = rule_on(action)
        if action.definition.operation.fact_names and ruling.verdict != Verdict.DENY:  # only a DENY is final
            given_facts.put_in(action, facts or {}, _needs(action))
            ruling = rule_on(action)
    except Denied as denial:
        ruling = Ruling.denial(denial.reason)
    unsatisfiable_reviews = reviewers.unmet(ruling.reviews, actor)
    transaction.set_rollback(True)  # reading an actor's total brings its window up to date
    may_reach_more = ruling.verdict != Verdict.DENY and action.definition.operation.inspected
    return Explanation(ruling, action.resources, unsatisfiable_reviews, NOT_INSPECTED * may_reach_more)


class ObjectInput(JsonInput):
    def validate(self, value: Any) -> None:
        if not isinstance(value, dict):
            raise forms.ValidationError('It must be a JSON object, such as {"amount": 20}.')


def _by_name(rows: Any, kind: str, key: str = "name", **options: Any) -> forms.Field:
    missing = {"invalid_choice": f"There is no {kind} named %(value)r."}
    return forms.ModelChoiceField(rows.order_by(key), to_field_name=key, error_messages=missing, **options)


class Question(forms.Form):
    """The arguments of `explain`, as typed in the admin or on the command line."""

    intent = _by_name(Policy.objects.filter(type=Policy.Type.INTENT, current__isnull=False), "intent")
    actor = _by_name(User.objects.all(), "user", "username")
    operation = forms.CharField(max_length=200, widget=forms.TextInput({"list": "operations"}))
    arguments = ObjectInput(required=False, help_text='A JSON object, such as {"amount": 20}.')
    resource = forms.CharField(required=False, help_text="Only git's operations need it.")
    agent = _by_name(Agent.objects.all(), "agent", required=False, help_text="For halts and session.agent.")
    params = ObjectInput(required=False, help_text="A JSON object, which rules read as session.params.")
    counts = ObjectInput(required=False, help_text='What the session has done so far, such as {"refund": 1}.')
    labels = LinesInput(required=False, help_text="The labels that the session has, one to a line.")
    facts = ObjectInput(
        required=False, help_text='What the look-ups would give, such as {"pull": {"body": {"draft": true}}}.'
    )

    def clean_counts(self) -> dict[str, int]:
        counts: dict[str, int] = self.cleaned_data["counts"]
        if not all(type(count) is int and count >= 0 for count in counts.values()):
            raise forms.ValidationError("Each count must be a whole number, 0 or more.")
        return counts

    def clean(self) -> None:
        intent, agent = self.cleaned_data.get("intent"), self.cleaned_data.get("agent")
        if intent and agent and intent not in (agent.intent, *agent.intents.all()):
            self.add_error("agent", f"{agent} cannot open a session with the intent {intent}.")
        params = self.cleaned_data.get("params")
        if (
            intent
            and intent.params
            and params is not None
            and (misfit := schemas.fault(intent.params, params))
        ):
            self.add_error("params", f"No session could open with these: {misfit}")
