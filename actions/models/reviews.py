"""What reviewers do with an action."""

from functools import cached_property
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from actions.models.grant_terms import Terms
from intents.models import Session

from .actions import Action


class Decision(models.Model):
    class Choice(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        SETTLE = "settle"

    action = models.ForeignKey(Action, models.PROTECT, related_name="decisions")
    person = models.ForeignKey(User, models.PROTECT, related_name="+")
    choice = models.CharField(max_length=8, choices=Choice.choices)
    digest = models.CharField(max_length=64)
    comment = models.TextField(blank=True)
    terms_text = models.TextField(blank=True)  # of the standing grant that this approval also agrees to
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["action", "person", "choice"], name="one_vote_each")]

    def __str__(self) -> str:
        return f"{self.person}: {self.choice}"


class AmendmentCheck(models.Model):
    """A reviewer's question to a worker: would these arguments go through? Kept for minutes."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="+")
    arguments_text = models.TextField()
    resource = models.TextField()
    fault_text = models.TextField(blank=True)  # empty until answered; then JSON: null, or [code, message]
    found_text = models.TextField(blank=True)  # JSON: the facts, all the arguments, and when it looked
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"An amendment of row {self.action_id}"


class Grant(models.Model):
    """The approvals of `origin`, standing for more actions like it. See `grants`."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    session = models.ForeignKey(Session, models.PROTECT, related_name="grants")
    origin = models.OneToOneField(Action, models.PROTECT, related_name="given")
    terms_text = models.TextField()
    left = models.PositiveIntegerField()  # uses. None is ever given back
    expires_at = models.DateTimeField()
    revoked_by = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"the standing grant {self.pk} from {', '.join(self.grantors.values())}"

    @cached_property
    def terms(self) -> Terms:
        return Terms.read(self.terms_text)

    @cached_property
    def grantors(self) -> dict[int, str]:
        votes = Decision.objects.filter(action=self.origin_id, choice=Decision.Choice.APPROVE)
        return dict(votes.order_by("pk").values_list("person", "person__username"))

    @property
    def used(self) -> int:
        return self.terms.count - self.left

    @property
    def in_force(self) -> bool:
        return not self.revoked_by and self.expires_at > timezone.now() and self.session.state in Session.LIVE

    @property
    def subject(self) -> str:
        return f"grant:{self.pk}"
