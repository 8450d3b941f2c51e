"""Who may review, by the groups as they stand now."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from .engine.policy import Review


def groups_of(person: User) -> set[str]:
    return set(person.groups.values_list("name", flat=True))


def may_review(person: User, reviews: Iterable[Review], actor: User) -> bool:
    groups = groups_of(person)
    return person.is_active and any(each.admits(person.username, groups, actor.username) for each in reviews)


def eligible(review: Review, actor: User) -> QuerySet[User]:
    asked = Q(groups__name__in=review.groups) if review.groups else Q(pk=actor.pk)
    people = User.objects.filter(asked | Q(groups__name__in=review.stand_ins), is_active=True)
    return (people if review.self_approval else people.exclude(pk=actor.pk)).distinct()


def unmet(reviews: Iterable[Review], actor: User, approvers: list[int] | None = None) -> list[Review]:
    """The reviews that these people's approvals do not satisfy, or without them, that nobody's could."""
    among = {} if approvers is None else {"pk__in": approvers}
    return [review for review in reviews if eligible(review, actor).filter(**among).count() < review.quorum]
