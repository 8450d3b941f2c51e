from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from intents.models.fields import LinesField, Named
from intents.models.tools import CREDENTIAL


class Notifier(Named):
    """A place to send notices to. If it names no groups, users or admins, it gets them all."""

    credential = models.CharField(
        max_length=200,
        validators=[
            RegexValidator(
                CREDENTIAL.pattern,
                "Give the name of a SAYSO_CREDENTIAL_* environment variable, not the secret itself.",
            )
        ],
        help_text="The SAYSO_CREDENTIAL_* variable that holds the Apprise URL.",
    )
    groups = LinesField(default=list, blank=True, help_text="It gets the notices for these groups.")
    users = LinesField(
        default=list, blank=True, help_text="It gets the notices for these people, and for their groups."
    )
    admins = models.BooleanField(
        default=False, help_text="It hears of unknown outcomes, and of cards that nobody could approve."
    )
    tried_at = models.DateTimeField("last tried", null=True, editable=False)
    fault = models.CharField(max_length=300, blank=True, editable=False)  # of that try


class Notice(models.Model):
    """The outbox. A row stays until it is sent or out of date."""

    notifier = models.ForeignKey(Notifier, models.CASCADE, related_name="notices")
    title = models.TextField()
    link = models.TextField()
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.title
