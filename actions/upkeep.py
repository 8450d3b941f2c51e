from collections import Counter
from collections.abc import Iterator

from django.contrib.auth.models import User
from django.db.models import Count

from intents import reviewers, upkeep
from intents.engine.reasons import Code

from .models import Action
from .states import State


def concerns() -> Iterator[upkeep.Concern]:
    """Cards that wait in vain right now, and then all that is doubtful in the configuration."""
    stuck = Action.objects.filter(state=State.VALIDATED, reason_code=Code.NO_REVIEWERS)
    waiting: Counter[str] = Counter()
    for actor, specs, count in stuck.values_list("actor", "review_specs").annotate(Count("pk")):
        # The reason dates from submission, and an admin may have added people since.
        if hopeless := reviewers.unmet(Action(review_specs=specs).reviews, User.objects.get(pk=actor)):
            waiting[str(hopeless[0])] += count
    for review, count in sorted(waiting.items()):
        cards = "1 waiting card needs" if count == 1 else f"{count} waiting cards need"
        yield upkeep.Concern(f"{cards} {review}, but too few people can give that. Add some to the group.")
    yield from upkeep.concerns()
