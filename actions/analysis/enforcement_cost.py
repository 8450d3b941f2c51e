"""What a drafted intent would have cost an observed agent, in cards and in denials.

Unlike the replay of an edit, it takes operations, permissions and guardrails as they would stand after the
draft, since those are what will stop the agent. The context is that of each action's time.

Of a long history it replays each tool's newest calls, and takes the tool's other calls to be like them.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache

from django.contrib.auth.models import User

from actions import checks
from actions.context.gather import Stage, context_of
from actions.models import Action
from audit.canonical import canonical
from intents import catalog
from intents.authority import authority_for
from intents.engine.decide import Authority, Ruling, decide
from intents.engine.definitions import Definition, EntryFields
from intents.engine.globs import Globs
from intents.engine.policy import HeldPermission, Policy, Verdict
from intents.engine.reasons import Denied

from .replay import NO_FACTS, PRUNED, Change, ProposedPolicies, Replay
from .seen_calls import SeenCalls

DAY = timedelta(days=1)
DENIED_ALREADY = "denied already, while observed"
MAX_REPLAYED = 2000


class EnforcementCost(Replay):
    """Its changes are the denials. `operations` and `permissions` are entries that are not saved."""

    def __init__(
        self,
        seen: SeenCalls,
        intent: Policy,
        operations: Sequence[EntryFields],
        permissions: Sequence[EntryFields],
    ) -> None:
        super().__init__(ProposedPolicies([intent]))
        self.seen, self.permissions = seen, permissions
        self.new = {each["name"]: Definition.from_entries(each, None) for each in operations}
        self.calls: Counter[str] = Counter()  # by tool, replayed or not
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)  # by tool and verdict
        self.denials: Counter[tuple[str, str]] = Counter()  # by operation and code
        self._authority = lru_cache(1024)(self._authority_of)
        self._definition = lru_cache(1024)(catalog.definition_of)

    def newest_denials(self, number: int) -> list[Change]:
        """Runs the replay."""
        changes = self.run(Action.objects.filter(pk__in=self._sample()))
        return list(reversed(deque(filter(None, changes), number)))

    def _sample(self) -> list[int]:
        """Each tool has its share, or a busy one would hide what a weekly job costs."""
        share = MAX_REPLAYED // len(self.seen.tools) if self.seen.count > MAX_REPLAYED else MAX_REPLAYED
        sample = []
        for pk, operation in self.seen.actions.order_by("-pk").values_list("pk", "operation").iterator():
            self.calls[tool := self._tool(operation)] += 1
            if self.calls[tool] <= share:
                sample.append(pk)
        return sample

    def _tool(self, operation: str) -> str:
        """All that are beyond the draft's limit count as one."""
        return operation if operation in self.seen.tools else ""

    def _replay(self, action: Action, versions: dict[str, list[int]]) -> Change | None:
        if action.verdict == Verdict.DENY:  # the draft takes nothing from it
            self._count_outcome(action, DENIED_ALREADY)
            return None
        if action.pruned_at:
            self.skipped[PRUNED] += 1
            return None
        try:
            ruling = self._rule_on(action)
        except Denied as denial:
            ruling = Ruling.denial(denial.reason)
        if action.facts is None and ruling.verdict != Verdict.DENY:
            self.skipped[NO_FACTS] += 1
            return None
        self._count_outcome(action, ruling.verdict)
        if ruling.verdict != Verdict.DENY:
            return None
        self.denials[action.operation, ruling.reason.code] += 1
        change = self._change(action, action.ruling, ruling, inherited=False)
        return replace(change, arguments="")  # a draft quotes no secret, and the action's page has them

    def _count_outcome(self, action: Action, outcome: str) -> None:
        self.replayed += 1
        self.outcomes[self._tool(action.operation)][outcome] += 1

    def _rule_on(self, action: Action) -> Ruling:
        """It may redefine the action, which is never saved."""
        connection = action.resource.partition("/")[0] if action.connection else None
        definition = self.new.get(action.operation) or self._definition(action.operation, connection)
        if (text := canonical(definition.entries)) != action.definition_text:
            claimed = action.resource if definition.builtin else None
            arguments = checks.with_fixed(definition, action.chosen_arguments, action.session)
            action.resources = list(checks.resources_of(definition, arguments, claimed))
            action.envelope["arguments"] |= arguments
            action.definition_text, action.definition = text, definition
        authority = self._authority(action.session.actor)
        needs = authority.needs(action.operation, action.tags)
        return decide(checks.call_of(action, context_of(action, needs, Stage.REPLAY, self._past)), authority)

    def _authority_of(self, actor: User) -> Authority:
        today, groups = authority_for(actor, self.proposed.policies), {*map(str, actor.groups.all())}
        new = [
            HeldPermission(each["name"], frozenset(each["operations"]), Globs(each["resources"]))
            for each in self.permissions
            if each.get("user") == actor.username or each.get("group") in groups
        ]
        return replace(today, permissions=[*today.permissions, *new])

    def _in_all_calls(self, verdict: Verdict) -> float:
        return sum(each[verdict] * self.calls[tool] / each.total() for tool, each in self.outcomes.items())

    @property
    def sampled(self) -> bool:
        return self.replayed + self.skipped.total() < self.seen.count

    @property
    def headline(self) -> str:
        if not self.replayed:
            return "No call could be replayed."
        cards, denied = self._in_all_calls(Verdict.ASK), round(self._in_all_calls(Verdict.DENY))
        days = (self.seen.last_at - self.seen.first_at) / DAY
        rate = cards / max(days, 1)
        number = f"{rate:,.0f}" if rate >= 1 or not rate else f"{rate:.1g}"
        counted = f"{number} card{'s' * (number != '1')}"
        cost = f"About {counted} a day" if days >= 1 else f"{counted} in less than a day of calls"
        about = "about " * (denied != self.denials.total())
        denials = f"{about}{denied:,} denial{'s' * (denied != 1)}" if denied else "no denials"
        return f"{cost if cards else 'No cards'}, and {denials}."

    @property
    def details(self) -> list[str]:
        total = sum(self.outcomes.values(), Counter[str]())
        allowed, asked = total[Verdict.ALLOW], total[Verdict.ASK]
        lines = [f"{self.replayed:,} replayed: {allowed:,} allowed, {asked:,} asked about"]
        if total[DENIED_ALREADY]:
            lines.append(f"{total[DENIED_ALREADY]:,} {DENIED_ALREADY}")
        lines += [
            f"{count:,} of {name} denied: {code}" for (name, code), count in self.denials.most_common(20)
        ]
        return lines + [f"{count:,} not replayable: {cause}" for cause, count in self.skipped.items()]
