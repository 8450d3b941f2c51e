import json
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models import QuerySet
from django.utils import timezone

from actions.connectors.base import Connector, connector_for
from actions.states import COUNTED, State
from database.prepared import insert, prepared, update
from intents.engine import fixed
from intents.engine.decide import Ruling
from intents.engine.definitions import Definition
from intents.engine.policy import Review
from intents.engine.reasons import Code, Reason
from intents.models import Session

from .stored_rulings import dump_reviews, dump_ruling, load_reviews, load_ruling

MAX_MESSAGE = 8000  # characters of a reason

# What was asked for never changes, but for what `facts.record` adds before there is a verdict.
FIXED = {
    *("id", "uuid", "session", "agent", "actor", "action_id", "operation", "resource", "resources"),
    *("connection", "replaces", "envelope_text", "definition_text", "sent_digest", "digest", "created_at"),
    *("facts_text", "shown_text"),
}

HAS_CARD = ~models.Q(review_specs=[])
LATE_SUCCESS = models.Q(late_success_at__isnull=False)
IS_COUNTED = models.Q(state__in=COUNTED) | models.Q(effect_possible=True) | LATE_SUCCESS
# To filter by, or to annotate as `amended`, which spares a list one query for each row.
AMENDED = models.Q(replacement__isnull=False)


class Action(models.Model):
    """`transitions.move` alone writes the state."""

    uuid = models.UUIDField(default=uuid4, unique=True)  # the card's id, and the Idempotency-Key
    session = models.ForeignKey(Session, models.PROTECT, related_name="actions", db_index=False)
    agent = models.CharField(max_length=128)
    actor = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    action_id = models.CharField(max_length=128)
    operation = models.CharField(max_length=200)
    resource = models.TextField(blank=True)
    resources = models.JSONField(default=list)  # all that were checked
    connection = models.CharField(max_length=128, blank=True)  # empty: the caller runs it
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replacement")
    # The standing grant that answered its ASK.
    grant = models.ForeignKey("Grant", models.PROTECT, null=True, related_name="+", db_index=False)
    # Canonical text, because jsonb would respell numbers. These are the bytes that are hashed and run.
    envelope_text = models.TextField()
    definition_text = models.TextField()
    # For `limits`: bytes of the envelope as it was sent, and of the result that it became unknown with.
    size = models.PositiveIntegerField(null=True)
    sent_digest = models.CharField(max_length=64)  # of the envelope before it was filled in
    digest = models.CharField(max_length=64)

    # For an operation with facts: each read's result, and what the card shows of them. See `actions.facts`.
    facts_text = models.TextField(blank=True)
    shown_text = models.TextField(blank=True)
    looked_at = models.DateTimeField(null=True)
    looked_again_at = models.DateTimeField(null=True)
    look_due = models.BooleanField(default=False)  # it cannot go on until a worker has looked them up

    verdict = models.CharField(max_length=8)
    findings = models.JSONField(default=list)  # use `ruling`
    policies = models.JSONField(default=dict)  # name → the versions that it was last judged by
    review_specs = models.JSONField(default=list)  # use `reviews`
    # Exact fractions, as text. They stand apart from the arguments, which retention removes.
    spends = models.JSONField(null=True)  # what it adds to each total
    totals_seen = models.JSONField(default=dict)  # the totals that it was judged by

    state = models.CharField(max_length=16, choices=State.choices)
    reason_code = models.CharField(max_length=32, blank=True)
    reason_message = models.TextField(blank=True)
    result_text = models.TextField(default="null")
    # It failed, but nothing proves that it had no effect. So it keeps its spend and its count.
    effect_possible = models.BooleanField(default=False, db_default=False)

    claim_digest = models.CharField(max_length=64, blank=True)  # a new claim fences off the old one
    attempts = models.PositiveSmallIntegerField(default=0)
    receipt = models.CharField(max_length=200, blank=True)  # not empty: an attempt may have had its effect
    lease_until = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)  # when the sweeper next looks at it

    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    deadline = models.DateTimeField(null=True)  # the agent's own `expiresAt`, which an amendment inherits
    escalates_at = models.DateTimeField(null=True)
    escalated_at = models.DateTimeField(null=True)
    decided_at = models.DateTimeField(null=True)  # when people approved or rejected it
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # When its success was reported, after a person had settled it as "It did not run".
    late_success_at = models.DateTimeField(null=True)
    # When retention emptied its arguments, result, resources and comments. Digests stay.
    # It equals `created_at` if they were never kept: see `submit.MAX_KEPT_WHEN_STOPPED`.
    pruned_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "actor", "action_id"], name="one_action_id")]
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="action_due"),
            models.Index(
                fields=["agent", "actor", "state", "connection", "verdict", "session", "size"],
                condition=models.Q(due_at__isnull=False),
                name="action_unfinished",
            ),
            models.Index(
                fields=["agent", "actor", "state", "session", "size"],
                condition=models.Q(state="unknown"),
                name="action_unknown",
            ),
            models.Index(fields=["session", "id"]),
            models.Index(fields=["actor", "id"]),
            models.Index(fields=["session", "state"]),
            models.Index(fields=["state", "updated_at"]),
            models.Index(fields=["state", "updated_at"], condition=HAS_CARD, name="action_cards"),
            models.Index(fields=["id"], condition=models.Q(reason_code="settled"), name="action_settled"),
            models.Index(fields=["finished_at"], condition=models.Q(pruned_at=None), name="action_unpruned"),
            models.Index(
                fields=["actor", "started_at"], condition=models.Q(spends__isnull=False), name="action_spends"
            ),
            models.Index(fields=["late_success_at"], condition=LATE_SUCCESS, name="action_late_success"),
        ]
        permissions = [("settle_action", "Can settle any unknown outcome")]

    def __str__(self) -> str:
        return f"{self.operation} {self.action_id}"

    def store(self) -> None:
        if self.pk:
            update(self, (field.name for field in self._meta.concrete_fields if field.name not in FIXED))
        else:
            insert(self)

    def show_to(self, groups: Iterable[str]) -> None:
        rows = (Audience(action=self, session_id=self.session_id, group=group) for group in groups)
        Audience.objects.bulk_create(rows, ignore_conflicts=True)

    @cached_property
    def envelope(self) -> dict[str, Any]:
        envelope: dict[str, Any] = json.loads(self.envelope_text)
        return envelope

    @cached_property
    def definition(self) -> Definition:
        """The operation and its connection as they stood at submission. Empty if there was none."""
        return Definition.from_text(self.definition_text)

    @property
    def resource_beside_name(self) -> str:
        """For where it follows the operation's name, which is also the resource of many tools."""
        return "" if self.resource == self.operation else self.resource

    @property
    def defined(self) -> bool:
        """If not, only an observed session gets it past a denial, as a tool that is left to the caller."""
        return self.definition_text != "{}"

    @cached_property
    def facts(self) -> Mapping[str, Any] | None:
        """As rules read them. None if the operation has facts, and they are not there."""
        if not self.definition.operation.fact_names:
            return {}
        found: dict[str, Any] | None = json.loads(self.facts_text or "null")
        return found

    @property
    def shown(self) -> dict[str, Any]:
        shown: dict[str, Any] = json.loads(self.shown_text or "{}")
        return shown

    @property
    def chosen_arguments(self) -> dict[str, Any]:
        """Without those that Sayso filled in. An action that was denied for sending one has it here."""
        arguments: dict[str, Any] = self.envelope["arguments"]
        # Only an action whose arguments were accepted has resources. Most operations fix nothing.
        if not self.resources or '"fixed":' not in self.definition_text:
            return arguments
        return fixed.chosen(self.definition.operation, arguments)

    @property
    def connector(self) -> Connector:
        return connector_for(self.definition)

    @property
    def needs_check(self) -> bool:
        """Whether a worker checks it against the target before it gets a card or is approved."""
        return self.connector.needs_check(self.definition.operation)

    @cached_property
    def amended(self) -> bool:
        """It is `rejected` only because a reviewer put another action in its place. See also AMENDED."""
        return self.state == State.REJECTED and Action.objects.filter(AMENDED, pk=self.pk).exists()

    @property
    def shown_state(self) -> str:
        return "amended" if self.amended else self.state

    @property
    def tags(self) -> tuple[str, ...]:
        return self.definition.operation.tags

    @property
    def amounts(self) -> dict[str, Fraction]:
        return {name: Fraction(amount) for name, amount in (self.spends or {}).items()}

    @property
    def counted(self) -> bool:
        """Whether rules count it, and its amounts. `IS_COUNTED` asks the database the same."""
        return self.state in COUNTED or self.effect_possible or self.late_success_at is not None

    @property
    def ruling(self) -> Ruling:
        """What the engine said at submission."""
        return load_ruling(self.findings)

    @ruling.setter
    def ruling(self, ruling: Ruling) -> None:
        self.verdict, self.findings = ruling.verdict, dump_ruling(ruling)

    @property
    def reviews(self) -> list[Review]:
        """The approvals that it needs. Empty if it has no card."""
        return load_reviews(self.review_specs)

    @reviews.setter
    def reviews(self, reviews: Iterable[Review]) -> None:
        self.review_specs = dump_reviews(reviews)

    def as_escalated(self, reviews: Iterable[Review]) -> list[Review]:
        if self.escalated_at is None:
            return list(reviews)
        waited = (self.escalated_at - self.created_at).total_seconds()
        return [review.escalated_after(waited) for review in reviews]

    @property
    def reason(self) -> Reason:
        return Reason(Code(self.reason_code), self.reason_message)

    @reason.setter
    def reason(self, reason: Reason) -> None:
        self.reason_code = reason.code
        # A target's message may hold characters that no database column accepts.
        self.reason_message = re.sub("[\0\ud800-\udfff]", "\ufffd", reason.message[:MAX_MESSAGE])

    @property
    def result(self) -> Any:
        return json.loads(self.result_text)

    @property
    def writes(self) -> bool:
        return self.definition.operation.writes

    @property
    def revisioned(self) -> bool:
        return self.definition.operation.needs_base_revision

    @property
    def subject(self) -> str:
        return f"action:{self.uuid}"

    @property
    def review_url(self) -> str:
        return f"{settings.PUBLIC_URL}/approvals/{self.uuid}"


@prepared
def actions_named(agent: str, actor_id: int, action_id: str) -> QuerySet[Action]:
    """One at most. It may be another session's."""
    return Action.objects.filter(agent=agent, actor=actor_id, action_id=action_id)


@prepared
def actions_numbered(pk: int) -> QuerySet[Action]:
    return Action.objects.filter(pk=pk)


class Audience(models.Model):
    """A group that is asked about an action, or about the one that it replaces, and so may see it."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="audience")
    session = models.ForeignKey(Session, models.CASCADE, related_name="+", db_index=False)
    group = models.CharField(max_length=150)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "action"], name="one_audience_each")]
        indexes = [models.Index(fields=["session", "group"])]

    def __str__(self) -> str:
        return self.group
