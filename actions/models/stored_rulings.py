"""How an action's findings and reviews are kept as JSON. No other module knows these shapes."""

from collections.abc import Iterable
from dataclasses import asdict, astuple
from typing import Any

from intents.engine.decide import Finding, Ruling
from intents.engine.policy import Review, Verdict
from intents.engine.reasons import Code


def dump_ruling(ruling: Ruling) -> list[dict[str, Any]]:
    stored = [asdict(finding) for finding in ruling.findings]
    for finding in stored:
        if not finding["intent_verdict"]:  # only an observed action has one
            del finding["intent_verdict"]
    return stored


def load_ruling(findings: Iterable[dict[str, Any]]) -> Ruling:
    return Ruling(tuple(_finding(**stored) for stored in findings))


def dump_reviews(reviews: Iterable[Review]) -> list[tuple[Any, ...]]:
    return [astuple(review) for review in reviews]


def load_reviews(reviews: Iterable[Iterable[Any]]) -> list[Review]:
    return [_review(*stored) for stored in reviews]


def _finding(verdict: str, code: str, reviews: Iterable[dict[str, Any]], **rest: Any) -> Finding:
    return Finding(Verdict(verdict), Code(code), reviews=tuple(_review(**each) for each in reviews), **rest)


def _review(
    groups: Iterable[str],
    quorum: int,
    self_approval: bool,
    escalate_to: Iterable[str] = (),
    escalate_after: float = 0,
    escalated: bool = False,
) -> Review:
    return Review(tuple(groups), quorum, self_approval, tuple(escalate_to), escalate_after, escalated)
