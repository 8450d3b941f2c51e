"""Prometheus metrics, all read from the database, so that every process gives the same."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Max, Min
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from actions.models import Action
from actions.states import FINAL, UNSTARTED, State
from audit import chain
from audit.kinds import Kind
from audit.models import Event
from intents.engine.policy import Verdict
from intents.models import Agent, Halt, Session

from .models import Heartbeat, Tally

OUTCOMES = sorted({*FINAL, State.UNKNOWN})
NO_VERDICT = "none"
BOUNDS = (5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, math.inf)


def tally(events: list[Event], **_: object) -> None:
    """Runs in the sealer's turn, so the totals need no lock of their own and cost a submission nothing."""
    added: dict[str, float] = defaultdict(float)
    decided = []
    for event in events:
        if event.kind != Kind.ACTION_MOVED:
            continue
        data = json.loads(event.data)
        if verdict := data.get("verdict"):
            added[f"verdict {verdict}"] += 1
        if "intentVerdict" in data:
            added[f"observed {data['intentVerdict'] or NO_VERDICT}"] += 1
        if data.get("to") in OUTCOMES:
            added[f"outcome {data['to']}"] += 1
        if data.get("from") == State.VALIDATED and event.who.startswith("user:"):
            decided.append(event.subject.removeprefix("action:"))
    for created_at, decided_at in Action.objects.filter(uuid__in=decided).values_list(
        "created_at", "decided_at"
    ):
        if decided_at:
            added["decision seconds"] += (seconds := (decided_at - created_at).total_seconds())
            for bound in BOUNDS:
                added[f"decided within {bound}"] += seconds <= bound
    before = dict(Tally.objects.filter(name__in=added).values_list("name", "value"))
    totals = [Tally(name, before.get(name, 0) + value) for name, value in added.items()]
    Tally.objects.bulk_create(totals, update_conflicts=True, unique_fields=["name"], update_fields=["value"])


class Gateway(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _totals()
        yield from _present()


def _totals() -> Iterator[Metric]:
    totals = defaultdict(float, Tally.objects.values_list("name", "value"))
    verdicts = CounterMetricFamily("sayso_verdicts", "Actions submitted, by verdict.", labels=["verdict"])
    for verdict in Verdict:
        verdicts.add_metric([str(verdict)], totals[f"verdict {verdict}"])
    yield verdicts
    observed = CounterMetricFamily(
        "sayso_observed_actions",
        "Actions whose intent was not in force, by what it would have said.",
        labels=["intent_verdict"],
    )
    for said in (*map(str, Verdict), NO_VERDICT):
        observed.add_metric([said], totals[f"observed {said}"])
    yield observed
    outcomes = CounterMetricFamily("sayso_outcomes", "Actions that reached a state.", labels=["state"])
    for state in OUTCOMES:
        outcomes.add_metric([state.value], totals[f"outcome {state}"])
    yield outcomes
    yield HistogramMetricFamily(
        "sayso_decision_seconds",
        "From submission until people approved or rejected.",
        buckets=[(floatToGoString(bound), totals[f"decided within {bound}"]) for bound in BOUNDS],  # type: ignore[no-untyped-call]
        sum_value=totals["decision seconds"],
    )


def _present() -> Iterator[Metric]:
    """Each query reads, through an index, only what is still open."""
    counts = {
        state: Action.objects.filter(state=state).count()
        for state in (*UNSTARTED, State.EXECUTING, State.UNKNOWN)
    }
    actions = GaugeMetricFamily("sayso_open_actions", "Actions that are not finished.", labels=["state"])
    for state, count in counts.items():
        actions.add_metric([state.value], count)
    yield actions
    cards = GaugeMetricFamily("sayso_waiting_cards", "Cards that wait for a decision.", labels=["kind"])
    cards.add_metric(["action"], counts[State.VALIDATED])
    cards.add_metric(["session"], Session.objects.filter(state=Session.State.PENDING).count())
    yield cards

    queued = Action.objects.filter(state__in=[State.PROPOSED, State.APPROVED]).exclude(connection="")
    oldest = queued.aggregate(at=Min("updated_at"))["at"]
    yield GaugeMetricFamily("sayso_queue_age_seconds", "The longest present wait for a worker.", _age(oldest))
    unsealed = chain.unsealed().values_list("at", flat=True).first()
    yield GaugeMetricFamily("sayso_unsealed_age_seconds", "Age of the oldest unsealed event.", _age(unsealed))
    beat = Heartbeat.objects.aggregate(at=Max("at"))["at"]
    silence = _age(beat) if beat else math.inf
    yield GaugeMetricFamily("sayso_heartbeat_age_seconds", "Since a worker last answered.", silence)
    yield GaugeMetricFamily("sayso_halts", "Halts in force.", Halt.objects.count())
    observed = Agent.objects.filter(mode=Agent.Mode.OBSERVE).count()
    yield GaugeMetricFamily("sayso_observed_agents", "Agents whose intent is not in force.", observed)


def _age(moment: datetime | None) -> float:
    return max(0, (timezone.now() - moment).total_seconds()) if moment else 0
