"""Identity: the programs, the people they work for, and what those people may do."""

from collections.abc import Collection, Iterator

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from intents.engine.globs import Globs
from intents.engine.mistakes import Mistake, glob_mistakes
from intents.engine.policy import check_selector

from .fields import LinesField, Named, blame
from .policies import Policy

INTENTS = {"type": Policy.Type.INTENT}


def every_resource() -> list[str]:
    return ["**"]


class Permission(Named):
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="+")
    operations = LinesField(default=list, help_text="Names of operations, or tag:NAME.")
    resources = LinesField(default=every_resource, help_text="Globs: * within a segment, ** across.")

    def clean(self) -> None:
        with blame("user"):
            if (self.user_id is None) == (self.group_id is None):
                raise ValueError("give either a user or a group")
        with blame("operations"):
            for key in self.operations:
                check_selector(key)
        with blame("resources"):
            Globs(self.resources)
        self.refuse_mistakes()

    def mistakes(self) -> Iterator[Mistake]:
        return glob_mistakes(self.resources)


class Agent(Named):
    class Mode(models.TextChoices):
        ENFORCE = "enforce"
        OBSERVE = "observe"

    description = models.TextField(blank=True)
    mode = models.CharField(
        max_length=16,
        choices=Mode.choices,
        default=Mode.ENFORCE.value,
        db_default=Mode.ENFORCE.value,
        help_text="Observe: no intent is in force or needed. Halts, guardrails and permissions still bind.",
    )
    intent = models.ForeignKey(
        Policy,
        models.PROTECT,
        null=True,
        blank=True,
        limit_choices_to=INTENTS,
        related_name="pinned_agents",
        help_text="Pinned: sessions start active.",
    )
    intents = models.ManyToManyField(
        Policy,
        blank=True,
        limit_choices_to=INTENTS,
        related_name="interactive_agents",
        help_text="Or these, of which the actor approves one for each session.",
    )

    @property
    def observed(self) -> bool:
        return self.mode == self.Mode.OBSERVE

    @property
    def observed_notice(self) -> str:
        return (
            f"The agent {self} is observed: no intent is in force, and it may use tools that are not defined"
        )

    def check_intents(self, intent: Policy | None, intents: Collection[Policy]) -> None:
        """Apart from `clean`, which cannot see a many-to-many field before it is saved."""
        if (intent and intents) or not (intent or intents or self.observed):
            raise ValidationError({"intent": "give either one pinned intent or a list of intents"})


class AgentToken(models.Model):
    """Acts for one person, or for whichever member of a group its holder names."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="tokens")
    actor = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(max_length=20, editable=False)  # enough to tell tokens apart
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    member: User | None = None  # of its group: the one whom the request that presents it names

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(actor=None) ^ models.Q(group=None), name="token_for_actor_or_group"
            )
        ]

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def acts_for(self) -> str:
        return f"any member of {self.group}" if self.group_id else str(self.actor)

    @property
    def acting_for_id(self) -> int | None:
        return self.member.pk if self.member else self.actor_id

    @property
    def valid(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > timezone.now())


class Halt(models.Model):
    """While this row exists, nothing starts. It goes by name, so deleting an agent does not lift it."""

    agent = models.CharField(max_length=128, unique=True, blank=True)  # empty: every agent
    reason = models.TextField(blank=True)
    who = models.CharField(max_length=200, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.agent or "every agent"
