from django.db import models

from intents.models import Session


class Holder(models.Model):
    """The worker that runs a session's calls to servers that keep state, since it keeps those open."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="+")
    worker = models.CharField(max_length=64)
    lease_until = models.DateTimeField()  # after this, any worker may take over

    def __str__(self) -> str:
        return self.worker
