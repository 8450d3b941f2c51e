from django.db import models
from django.utils import timezone


class Event(models.Model):
    """Never holds an action's arguments or result, only their digests."""

    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=40)
    who = models.CharField(max_length=200)  # user:NAME, agent:NAME, shell:NAME or sayso
    subject = models.CharField(max_length=200, db_index=True)  # action:ID, session:ID, policy:NAME, …
    data = models.TextField()  # canonical JSON

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"
