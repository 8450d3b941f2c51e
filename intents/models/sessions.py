import json
import uuid
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from audit.canonical import canonical, digest

from .agents import Agent, AgentToken
from .policies import PolicyVersion


class Session(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        ACTIVE = "active"
        SUSPENDED = "suspended"
        REJECTED = "rejected"
        EXPIRED = "expired"
        ENDED = "ended"

    LIVE = (State.PENDING, State.ACTIVE, State.SUSPENDED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.CharField(max_length=128)  # by name, as the record outlives the agent
    actor = models.ForeignKey(User, models.PROTECT, related_name="+")
    token = models.ForeignKey(AgentToken, models.SET_NULL, null=True, related_name="sessions")
    version = models.ForeignKey(PolicyVersion, models.PROTECT, related_name="sessions")
    key = models.CharField(max_length=200, blank=True)
    purpose = models.TextField(blank=True)
    params_text = models.TextField()  # canonical JSON
    salt = models.CharField(max_length=64)  # with the secret key, it makes the session token
    pinned = models.BooleanField()  # if not, it has a card
    observed = models.BooleanField(default=False, db_default=False)  # its intent is not in force
    state = models.CharField(max_length=16, choices=State.choices)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    counted_from = models.DateTimeField(null=True)  # refusals count from its last suspension or resumption
    # Kept under the session's lock, so that no verdict has to count the session's history.
    submitted = models.PositiveIntegerField(default=0)
    counts = models.JSONField(default=dict)  # for each operation, the actions that ran or still may
    totals = models.JSONField(default=dict)  # what those actions spend, as exact fractions
    labels = models.JSONField(default=dict)  # each with the time at which it was set

    may_be_halted = True  # False if the query that read the session found no halt: `authority.with_halted`
    known_member = False  # True if that query found the actor in the token's group: `with_membership`

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "actor", "key"],
                condition=models.Q(state__in=["pending", "active", "suspended"]) & ~models.Q(key=""),
                name="one_live_session_per_key",
            )
        ]
        indexes = [models.Index(fields=["state", "expires_at"]), models.Index(fields=["token", "state"])]

    def __str__(self) -> str:
        return f"{self.agent} for {self.actor}"

    @property
    def params(self) -> dict[str, Any]:
        params: dict[str, Any] = json.loads(self.params_text)
        return params

    @property
    def mode(self) -> Agent.Mode:
        return Agent.Mode.OBSERVE if self.observed else Agent.Mode.ENFORCE

    @property
    def overdue(self) -> bool:
        return self.state in self.LIVE and self.expires_at <= timezone.now()

    @property
    def digest(self) -> str:
        shown = [self.agent, self.actor.username, self.version.document, self.purpose, self.params_text]
        return digest(canonical([str(self.id), *shown]))

    @property
    def subject(self) -> str:
        return f"session:{self.id}"

    @property
    def review_url(self) -> str:
        return f"{settings.PUBLIC_URL}/approvals/{self.id}"
