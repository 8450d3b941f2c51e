"""What drafts would have done to the recorded actions. It locks and writes nothing.

Each action is judged in the context of its time: by the versions that judged it then, which must give
the recorded verdict, and with the drafts in their place. A draft answers only for where it departs from the
saved versions.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from actions.checks import call_of
from actions.context.gather import Stage, context_of
from actions.context.past import Past, batches
from actions.models import Action, Decision
from actions.states import State
from audit.kinds import Kind
from audit.models import Event
from intents import catalog, vocabulary
from intents.engine.context import Needs
from intents.engine.decide import Authority, Call, Ruling, decide
from intents.engine.globs import Globs
from intents.engine.policy import HeldPermission, Policy, Verdict
from intents.engine.reasons import Code
from intents.models import Policy as Saved
from intents.models import PolicyVersion, Session

from .explain import place_of
from .given_facts import names_read

ANYWHERE = Globs(["**"])
PRUNED = "retention has removed the arguments"
UNRECORDED = "the draft reads a label, total or kind of id that was not being recorded yet"
NO_FACTS = "the verdict depends on facts that were not looked up for the action"
NOT_REPRODUCIBLE = "the record does not lead to the verdict that was given"


def declared_today() -> dict[str, set[vocabulary.Word]]:
    return {each.operation.name: vocabulary.defined_by(each) for each in catalog.definitions()}


def facts_today() -> dict[str, set[str]]:
    """Their names, by operation."""
    return {each.operation.name: {*each.operation.fact_names} for each in catalog.definitions()}


@dataclass(frozen=True)
class ProposedPolicies:
    policies: list[Policy]
    lists: Mapping[str, list[str]] = field(default_factory=dict)  # in place of those of the time
    declared: Mapping[str, set[vocabulary.Word]] = field(default_factory=declared_today)
    facts: Mapping[str, set[str]] = field(default_factory=facts_today)

    def actions(self) -> QuerySet[Action]:
        """Those on which it has a say."""
        if any(policy.guardrail for policy in self.policies):
            return Action.objects.all()
        # Not a join: SQLite would start from the sessions, and sort all of their actions for every batch.
        names = [policy.name for policy in self.policies]
        intent = Session.objects.filter(pk=OuterRef("session")).values("version__name")
        return Action.objects.alias(intent=Subquery(intent)).filter(intent__in=names)


@dataclass(frozen=True)
class Change:
    pk: int
    call: str  # the operation and its resource, cut short
    arguments: str  # as JSON, cut short
    action_id: str
    at: datetime
    was: str
    now: str
    people: str  # approved, rejected, granted (by a standing grant, with no card), or nothing
    place: str  # the rule that decides under the draft
    inherited: bool  # the saved versions would do the same

    @property
    def alarming(self) -> bool:
        return self.now == Verdict.ALLOW and self.people == "rejected"

    @property
    def urgency(self) -> tuple[bool, bool, bool, int]:
        """For when not all can be shown."""
        return self.alarming, not self.inherited, self.was == Verdict.DENY, self.pk


class Replay:
    def __init__(self, proposed: ProposedPolicies) -> None:
        self.proposed = proposed
        self.replayed = 0
        self.inherited = 0
        self.as_if_enforced = 0  # observed actions
        self._intents = {policy.name for policy in proposed.policies if not policy.guardrail}
        self.skipped: Counter[str] = Counter()  # by cause
        self.moves: Counter[tuple[str, str, str]] = Counter()  # by `was`, `now` and `people`
        self._past = Past(proposed.declared)
        self._version = cache(_version)
        rows = Saved.objects.filter(name__in=[each.name for each in proposed.policies]).select_related(
            "current"
        )
        self._saved = [row.current.compiled for row in rows if row.current]

    def run(self, actions: QuerySet[Action]) -> Iterator[Change | None]:
        """One item for each action, oldest first."""
        approvals = Decision.objects.filter(action=OuterRef("pk"), choice=Decision.Choice.APPROVE)
        rows = actions.annotate(voted=Exists(approvals)).select_related("session__version", "session__actor")
        for batch in batches(rows.defer("result_text", "shown_text", "session__version__document")):
            versions = _judged_by(batch)
            for action in batch:
                yield self._replay(action, versions.get(action.subject, action.policies))

    def _replay(self, action: Action, versions: dict[str, list[int]]) -> Change | None:
        if action.pruned_at and action.pruned_at != action.created_at:
            self.skipped[PRUNED] += 1
            return None
        # No policy can lift a denial for a halt, bad arguments or a missing permission.
        deciding = action.ruling.findings[0]
        if not (deciding.policy or deciding.code == Code.OBSERVED):
            self.replayed += 1
            return None
        policies = [self._version(name, number) for name, numbers in versions.items() for number in numbers]
        then = Authority(
            [
                HeldPermission("", frozenset([action.operation]), ANYWHERE)
            ],  # or it would have been refused above
            [policy for policy in policies if not policy.guardrail],
            [policy for policy in policies if policy.guardrail],
            action.session.observed,
        )
        as_recorded = then
        if as_if_enforced := then.observed and action.defined and then.intents[0].name in self._intents:
            then = replace(then, observed=False)  # or no edit of the intent could change anything
        changed, saved = _with_policies(then, self.proposed.policies), _with_policies(then, self._saved)
        needs = [each.needs(action.operation, action.tags) for each in (then, changed, saved)]
        call = call_of(action, context_of(action, Needs.of(needs), Stage.REPLAY, self._past))
        before = decide(call, then)
        after, as_saved = decide(self._with_lists(call), changed), decide(call, saved)
        if (action.facts is None and before.verdict != Verdict.DENY) or self._lacks_facts(
            action, needs[1], after
        ):
            self.skipped[NO_FACTS] += 1
        elif (decide(call, as_recorded) if as_if_enforced else before).verdict != action.verdict:
            self.skipped[NOT_REPRODUCIBLE] += 1
        elif self._past.unrecorded(action, _needs_not_in(needs[1], needs[0])):
            self.skipped[UNRECORDED] += 1
        else:
            self.replayed += 1
            self.as_if_enforced += as_if_enforced
            unknown = self._past.unrecorded(action, _needs_not_in(needs[2], needs[0]))
            if unknown or self._lacks_facts(action, needs[2], as_saved):
                as_saved = before
            if _verdict_and_reviews(after) != _verdict_and_reviews(as_saved):
                return self._change(action, as_saved, after, inherited=False)
            if _verdict_and_reviews(after) != _verdict_and_reviews(before):
                return self._change(action, before, after, inherited=True)
        return None

    def _lacks_facts(self, action: Action, needs: Needs, ruling: Ruling) -> bool:
        if action.facts is None:  # it ended before its look-up, and until then only a DENY is final
            return ruling.verdict != Verdict.DENY
        return bool(names_read(needs.facts, self.proposed.facts.get(action.operation, ())) - {*action.facts})

    def _with_lists(self, call: Call) -> Call:
        return replace(
            call, context=replace(call.context, lists={**call.context.lists, **self.proposed.lists})
        )

    def _change(self, action: Action, before: Ruling, after: Ruling, inherited: bool) -> Change:
        approved = action.decided_at and action.voted  # type: ignore[attr-defined]
        people = "rejected" if action.state == State.REJECTED else "approved" if approved else ""
        people = "granted" if action.grant_id else people
        if inherited:
            self.inherited += 1
        else:
            self.moves[before.verdict, after.verdict, people] += 1
        place = place_of(after.findings[0], version=False)
        if after.reason.code == Code.CONDITION_ERROR:
            place += " (an error in its condition)"
        return Change(
            pk=action.pk,
            call=f"{action.operation} {_shortened(action.resource_beside_name)}".strip(),
            arguments=_shortened(json.dumps(action.envelope["arguments"], ensure_ascii=False)),
            action_id=action.action_id,
            at=action.created_at,
            was=before.verdict,
            now=after.verdict,
            people=people,
            place=place,
            inherited=inherited,
        )

    @property
    def headline(self) -> str:
        if not self.replayed:
            return "No action could be replayed." if self.skipped else "There is nothing to replay yet."
        if not self.moves:
            return (
                "This edit would have changed nothing." if self.inherited else "Nothing would have changed."
            )
        fewer = self._cards(was=Verdict.ASK) - self._cards(now=Verdict.ASK)
        cards = f"{abs(fewer):,} {'fewer' if fewer > 0 else 'more'} card{'s' * (abs(fewer) != 1)}"
        costs = {
            "allowed {:,} that people rejected": self._count(now=Verdict.ALLOW, people="rejected"),
            "allowed {:,} that the policies denied": self._count(Verdict.DENY, Verdict.ALLOW),
            "denied {:,} that people approved": self._count(now=Verdict.DENY, people="approved"),
            "denied {:,} that a standing grant covered": self._count(now=Verdict.DENY, people="granted"),
            "denied {:,} that the policies allowed": self._count(Verdict.ALLOW, Verdict.DENY),
        }
        but = " and ".join(text.format(count) for text, count in costs.items() if count)
        but = but and f", {'but' if fewer >= 0 else 'and'} it would have {but}"
        return f"{cards if fewer else 'As many cards'}{but}."

    @property
    def details(self) -> list[str]:
        changed = self.moves.total()
        lines = [f"{self.replayed:,} replayed, {changed:,} changed"] if self.replayed else []
        for was, now in sorted({move[:2] for move in self.moves}):
            move = "ASK, but with other approvals" if was == now else f"{was} to {now}"
            lines.append(f"{self._count(was, now):,} {move}")
        if granted := self._count(people="granted"):
            lines.append(f"{granted:,} had no card, as a standing grant answered")
        if self.as_if_enforced:
            lines.append(
                f"{self.as_if_enforced:,} observed, and judged here as if the intent had been in force"
            )
        if self.inherited:
            lines.append(f"Not counted: {self.inherited:,} changed by earlier edits, already saved")
        return lines + [f"{count:,} not replayable: {cause}" for cause, count in self.skipped.items()]

    def _cards(self, was: str = "", now: str = "") -> int:
        return self._count(was, now) - self._count(was, now, "granted")

    def _count(self, was: str = "", now: str = "", people: str = "") -> int:
        return sum(
            count
            for move, count in self.moves.items()
            if all(wanted in ("", each) for wanted, each in zip((was, now, people), move, strict=True))
        )


def causes_of_errors(action: Action) -> Iterator[str]:
    """Why its rules could not be evaluated on its stored facts, which the agent was not told."""
    for finding in action.ruling.findings if action.facts_text else ():
        if finding.code == Code.CONDITION_ERROR and finding.policy:
            policy = _version(finding.policy, finding.version)
            intent = action.session.version.compiled if policy.guardrail else policy
            alone = Authority([], [intent], [policy] if policy.guardrail else [])
            context = context_of(action, alone.needs(action.operation, action.tags), Stage.REPLAY)
            again = decide(replace(call_of(action, context), may_quote_facts=True), alone)
            yield from (each.message for each in again.findings if each.place == finding.place)


def _shortened(text: str) -> str:
    return text[:200] + "…" * (len(text) > 200)


def _version(name: str, number: int) -> Policy:
    return PolicyVersion.objects.get(name=name, number=number).compiled


def _judged_by(actions: Iterable[Action]) -> dict[str, dict[str, list[int]]]:
    """The versions at submission, from each action's first event. Its row has those of its last check."""
    events = Event.objects.filter(subject__in=[action.subject for action in actions], kind=Kind.ACTION_MOVED)
    moves = ((subject, json.loads(data)) for subject, data in events.values_list("subject", "data"))
    return {subject: data["policies"] for subject, data in moves if data["to"] == State.PROPOSED}


def _with_policies(then: Authority, policies: list[Policy]) -> Authority:
    """A guardrail takes its namesake's place, or joins. An intent only ever takes its own place."""
    intent = [each for each in policies if each.name == then.intents[0].name and not each.guardrail]
    guardrails = {each.name: each for each in (*then.guardrails, *policies) if each.guardrail}
    return replace(then, intents=intent or then.intents, guardrails=list(guardrails.values()))


def _needs_not_in(needs: Needs, had: Needs) -> Needs:
    return Needs(
        labels=needs.labels - had.labels,
        totals=needs.totals - had.totals,
        trusted=needs.trusted - had.trusted,
    )


def _verdict_and_reviews(ruling: Ruling) -> tuple[str, set[tuple[object, ...]]]:
    reviews = ruling.reviews if ruling.verdict == Verdict.ASK else ()
    return ruling.verdict, {(each.groups, each.quorum, each.self_approval) for each in reviews}
