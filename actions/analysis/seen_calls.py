"""What an agent called while it was observed, tool by tool: the evidence for `sayso draft`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import (
    BooleanField,
    Count,
    Exists,
    ExpressionWrapper,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
)
from django.utils import timezone

from actions.context.past import batches
from actions.models import Action
from actions.states import State
from intents import catalog
from intents.engine import schemas
from intents.engine.definitions import OperationDefinition
from intents.engine.fixed import agents_schema
from intents.engine.policy import Verdict, appearance
from intents.engine.reasons import quoted
from intents.models import Agent, Session
from intents.models.fields import parse_seconds

from .seen_values import RARE, SeenArguments, SeenValues

MAX_TOOLS = 200  # the most used. An agent can make up any number of names
FEW_RESOURCES = 20
# Nothing stood in its way, or people approved it. Only such a call earns anything.
WENT_AHEAD = ~Q(state__in=[State.PROPOSED, State.DENIED, State.REJECTED]) & (
    Q(verdict=Verdict.ALLOW) | Q(state=State.APPROVED) | Q(started_at__isnull=False)
)


class Holder(NamedTuple):
    """Who would hold a permission: the actor or, under a token for a group, that group."""

    kind: str  # "user" or "group"
    name: str

    def __str__(self) -> str:
        return self.name + " (group)" * (self.kind == "group")


def parse_since(text: str) -> datetime:
    """A duration back from now, or a date or a time, in UTC unless it names a zone."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    with suppress(ValueError):
        if not text.strip().isdigit():  # 7 would be seconds, where days were meant
            return timezone.now() - timedelta(seconds=parse_seconds(text))
    raise ValueError(
        f"{quoted(text)} is neither a duration, such as 36h or 7d, nor a date, such as 2027-01-05"
    )


@dataclass(frozen=True)
class Period:
    since: datetime | None
    last_action: int  # what comes in later is no part of it

    @classmethod
    def until_now(cls, since: datetime | None = None) -> "Period":
        return cls(since, Action.objects.aggregate(last=Max("pk"))["last"] or 0)

    def observed(self, agents: list[str]) -> QuerySet[Action]:
        """Each has `went_ahead`."""
        actions = Action.objects.filter(pk__lte=self.last_action)
        if self.since:
            actions = actions.filter(created_at__gte=self.since)
        # No join, and not the action's own `agent`: SQLite would sort all of them again for every batch.
        # No lower bound on `pk` either, or it would start every batch from there.
        sessions = Session.objects.filter(pk=OuterRef("session"), agent__in=agents, observed=True)
        return actions.filter(Exists(sessions)).annotate(
            went_ahead=ExpressionWrapper(WENT_AHEAD, BooleanField())
        )


@dataclass(eq=False)
class SeenTool:
    name: str
    operation: OperationDefinition | None  # as it is defined today
    calls: int = 0  # that went ahead, as did all that are summarized below
    failed: int = 0
    stopped: Counter[str] = field(default_factory=Counter)  # the other calls, by their reason's code
    deleted: int = 0  # calls of an operation that is no longer defined
    before_definition: int = 0
    misfits: int = 0  # of those, the ones that do not fit today's schema
    examples: list[int] = field(default_factory=list)  # the first few actions
    arguments: SeenArguments = field(default_factory=SeenArguments)
    resources: SeenValues = field(default_factory=lambda: SeenValues(few=FEW_RESOURCES))
    actors: set[int] = field(default_factory=set)  # of the calls before its definition
    holders: Counter[Holder] = field(default_factory=Counter)
    # A definition binds every agent, so it must also fit the others that are observed and call this name.
    shared_with: dict[str, set[Holder]] = field(default_factory=lambda: defaultdict(set))
    shared_arguments: SeenArguments | None = None  # theirs and this agent's
    spelled_otherwise_by: set[str] = field(default_factory=set)  # agents that its definition would stop

    def add(self, action: Any) -> None:
        if not action.went_ahead:
            self.stopped[action.reason_code] += 1
            return
        if action.defined and not self.operation:
            self.deleted += 1
            return
        self.calls += 1
        self.failed += action.state == State.FAILED
        self.examples = [*self.examples, action.pk][:RARE]
        self.holders.update(_holders(action))
        if self.operation and not action.defined:
            self.before_definition += 1
            self.actors.add(action.actor_id)
        if action.pruned_at:
            return
        self.arguments.add(arguments := action.envelope["arguments"], action.pk)
        if action.defined:
            for resource in action.resources:
                self.resources.note(resource, action.pk)
        elif self.operation:
            self.misfits += bool(schemas.fault(agents_schema(self.operation), arguments))

    def add_shared(self, action: Any) -> None:
        if action.went_ahead and not action.defined:
            self.shared_with[action.agent].update(_holders(action))
            self.shared_arguments = self.shared_arguments or deepcopy(self.arguments)
            if not action.pruned_at:
                self.shared_arguments.add(action.envelope["arguments"], action.pk)

    def schema(self) -> dict[str, Any]:
        return (self.shared_arguments or self.arguments).schema()


def _holders(action: Any) -> list[Holder]:
    if action.token_group:
        return [Holder("group", action.token_group)]
    return [Holder("user", action.active_actor)] if action.active_actor else []


class SeenCalls:
    """Empty until `read` has been run to its end."""

    def __init__(self, agent: str, period: Period) -> None:
        self.agent, self.period = agent, period
        self.actions = period.observed([agent])
        totals = self.actions.aggregate(count=Count("pk"), first=Min("created_at"), last=Max("created_at"))
        self.count: int = totals["count"]
        self.first_at: datetime = totals["first"]
        self.last_at: datetime = totals["last"]
        ranked = self.actions.values("operation").annotate(
            ahead=Count("pk", filter=WENT_AHEAD), first=Min("pk")
        )
        names = sorted(ranked.order_by("-ahead", "first").values_list("operation", flat=True)[:MAX_TOOLS])
        defined = _defined_today(names)
        self.tools = {name: SeenTool(name, defined.get(name)) for name in names}
        self.beyond_limit = 0  # calls of further tools
        others = Agent.objects.filter(mode=Agent.Mode.OBSERVE).exclude(name=agent)
        self.other_agents = list(others.values_list("name", flat=True))
        self._undefined = [name for name in names if name not in defined]
        self._of_others = period.observed(self.other_agents)
        self._shared = self._of_others.filter(operation__in=self._undefined)

    @property
    def to_read(self) -> int:
        return self.count + self._shared.count()

    def definitions_changed(self) -> bool:
        """Whether an operation among its tools has been added, edited or deleted since it was made."""
        defined = _defined_today(list(self.tools))
        return any(defined.get(name) != tool.operation for name, tool in self.tools.items())

    def session_params(self) -> Iterator[dict[str, Any]]:
        """Those of the calls' sessions, which were not checked."""
        sessions = Session.objects.filter(pk__in=self.actions.values("session")).order_by()
        return map(json.loads, sessions.values_list("params_text", flat=True).distinct().iterator())

    def read(self) -> Iterator[None]:
        """One item for each action, for a progress bar."""
        for action in _one_by_one(self.actions):
            if tool := self.tools.get(action.operation):
                tool.add(action)
            else:
                self.beyond_limit += 1
            yield
        for action in _one_by_one(self._shared):
            self.tools[action.operation].add_shared(action)
            yield
        self._find_other_spellings()

    def _find_other_spellings(self) -> None:
        alike = defaultdict(list)
        for name in self._undefined:
            alike[appearance(name)].append(self.tools[name])
        others = self._of_others.filter(WENT_AHEAD).exclude(operation__in=self._undefined)
        for agent, name in others.order_by().values_list("agent", "operation").distinct().iterator():
            for tool in alike.get(appearance(name), ()):
                tool.spelled_otherwise_by.add(agent)


def _defined_today(names: list[str]) -> dict[str, OperationDefinition]:
    return {each.operation.name: each.operation for each in catalog.definitions(names)}


def _one_by_one(actions: QuerySet[Action]) -> Iterator[Action]:
    group = Subquery(Session.objects.filter(pk=OuterRef("session")).values("token__group__name"))
    columns = ("agent", "operation", "resources", "envelope_text", "definition_text", "reason_code")
    user = Subquery(User.objects.filter(pk=OuterRef("actor"), is_active=True).values("username"))
    rows = actions.annotate(token_group=group, active_actor=user).only(
        *columns, "actor", "pruned_at", "state"
    )
    return chain.from_iterable(batches(rows))
