"""What a drafted intent would have cost an observed agent, in cards and in denials.

Unlike the replay of an edit, it takes operations, permissions and guardrails as they would stand after the
draft, since those are what will stop the agent. The context is that of each action's time.
"""

from collections import Counter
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
        self.verdicts: Counter[str] = Counter()
        self.denials: Counter[tuple[str, str]] = Counter()  # by operation and code
        self._authority = lru_cache(1024)(self._authority_of)
        self._definition = lru_cache(1024)(catalog.definition_of)

    def _replay(self, action: Action, versions: dict[str, list[int]]) -> Change | None:
        if action.verdict == Verdict.DENY:  # the draft takes nothing from it
            self.replayed += 1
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
        self.replayed += 1
        self.verdicts[ruling.verdict] += 1
        if ruling.verdict != Verdict.DENY:
            return None
        self.denials[action.operation, ruling.reason.code] += 1
        change = self._change(action, action.ruling, ruling, inherited=False)
        return replace(change, arguments="")  # a draft quotes no secret, and the action's page has them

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

    @property
    def headline(self) -> str:
        if not self.replayed:
            return "No call could be replayed."
        # The calls that were not replayed are taken to be like those that were.
        cards = self.verdicts[Verdict.ASK] * self.seen.count / self.replayed
        days, denied = (self.seen.last_at - self.seen.first_at) / DAY, self.denials.total()
        rate = cards / max(days, 1)
        number = f"{rate:,.0f}" if rate >= 1 or not rate else f"{rate:.1g}"
        counted = f"{number} card{'s' * (number != '1')}"
        cost = f"About {counted} a day" if days >= 1 else f"{counted} in less than a day of calls"
        denials = f"{denied:,} denial{'s' * (denied != 1)}" if denied else "no denials"
        return f"{cost if cards else 'No cards'}, and {denials}."

    @property
    def details(self) -> list[str]:
        allowed, asked = self.verdicts[Verdict.ALLOW], self.verdicts[Verdict.ASK]
        lines = [f"{self.replayed:,} replayed: {allowed:,} allowed, {asked:,} asked about"]
        if already := self.replayed - self.verdicts.total():
            lines.append(f"{already:,} denied already, while observed")
        lines += [
            f"{count:,} of {name} denied: {code}" for (name, code), count in self.denials.most_common(20)
        ]
        if self.replayed + self.skipped.total() < self.seen.count:
            listed = self.proposed.policies[0].verdicts
            if unlisted := sum(each.calls for name, each in self.seen.tools.items() if name not in listed):
                lines.append(f"{unlisted:,} of all {self.seen.count:,} calls were of tools that are left out")
        return lines + [f"{count:,} not replayable: {cause}" for cause, count in self.skipped.items()]
