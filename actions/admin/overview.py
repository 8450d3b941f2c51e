"""The overview's figures, and their places in its charts, as percentages of the width and height."""

from bisect import bisect_right
from collections import Counter
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median
from typing import Any

from django.db.models import Case, Count, When
from django.utils import timezone

from actions.models import Action
from intents.engine.policy import Verdict

MAX_ACTIONS = 100_000
MAX_DECISIONS = 10_000
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
PERIODS = {"day": (24, HOUR), "week": (7, DAY), "month": (30, DAY)}
WAITS = {
    10: "under 10 s",
    60: "10 s to 1 min",
    300: "1 to 5 min",
    900: "5 to 15 min",
    3600: "15 min to 1 h",
    float("inf"): "over 1 h",
}
Bar = tuple[str, int, float]  # label, count, length


class Overview:
    """Reads only the newest actions, so that a long history costs no more than a short one."""

    def __init__(self, period: str, limit: int = MAX_ACTIONS) -> None:
        self.period, self.limit = period, limit
        size, self.step = PERIODS[period]
        now = timezone.now().replace(minute=0, second=0, microsecond=0)
        last = now.replace(hour=0) if self.step == DAY else now
        self.starts = [last - self.step * back for back in reversed(range(size))]
        beyond = Action.objects.order_by("-pk").values_list("pk", flat=True)[limit : limit + 1].first() or 0
        self.actions = Action.objects.filter(pk__gt=beyond, created_at__gte=self.starts[0])
        self.cut = Action.objects.filter(pk=beyond, created_at__gte=self.starts[0]).exists()

    @cached_property
    def counts(self) -> Counter[tuple[int, str]]:
        slots = [When(created_at__gte=start, then=slot) for slot, start in enumerate(self.starts)]
        rows = self.actions.annotate(slot=Case(*reversed(slots))).values_list("slot", "verdict")
        return Counter({(slot, verdict): count for slot, verdict, count in rows.annotate(Count("pk"))})

    @property
    def totals(self) -> list[tuple[str, int]]:
        return [(each, sum(self.counts[slot, each] for slot in range(len(self.starts)))) for each in Verdict]

    @cached_property
    def observed(self) -> int:
        return self.actions.filter(session__observed=True).count()

    @cached_property
    def peak(self) -> int:
        return max(sum(self.counts[slot, each] for each in Verdict) for slot in range(len(self.starts)))

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        width, columns = 100 / len(self.starts), []
        for slot, start in enumerate(self.starts):
            top, blocks = 100.0, []
            for verdict in Verdict:
                count = self.counts[slot, verdict]
                height = 100 * count / (self.peak or 1)
                top -= height
                blocks.append({"verdict": verdict, "count": count, "y": top, "height": height})
            place = {"x": (slot + 0.1) * width, "width": 0.8 * width}
            columns.append({"label": self._label(start), "blocks": blocks, **place})
        return columns

    @cached_property
    def waits(self) -> list[float]:
        decided = self.actions.filter(decided_at__isnull=False).order_by("-pk")[:MAX_DECISIONS]
        times = decided.values_list("created_at", "decided_at")
        return [(end - start).total_seconds() for start, end in times if end]

    @property
    def median_wait(self) -> str:
        minutes, seconds = divmod(round(median(self.waits)), 60)
        return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"

    @property
    def wait_bars(self) -> list[Bar]:
        limits = list(WAITS)
        counts = Counter(limits[bisect_right(limits, seconds)] for seconds in self.waits)
        return _bars([(label, counts[limit]) for limit, label in WAITS.items()])

    @cached_property
    def card_bars(self) -> list[Bar]:
        asked = (
            self.actions.filter(verdict=Verdict.ASK, grant=None)
            .values_list("operation")
            .annotate(cards=Count("pk"))
        )
        return _bars(list(asked.order_by("-cards", "operation")[:10]))

    def _label(self, start: datetime) -> str:
        return f"{start:%H:%M}" if self.step == HOUR else f"{start.day} {start:%b}"


def _bars(counts: list[tuple[str, int]]) -> list[Bar]:
    longest = max((count for _, count in counts), default=0) or 1
    return [(label, count, 100 * count / longest) for label, count in counts]
