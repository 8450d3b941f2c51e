from django.db import models

from intents.models import Session


class Holder(models.Model):
    """The worker that runs a session's calls on a connection, since it keeps their upstream open."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+", db_index=False)
    connection = models.CharField(max_length=128)
    worker = models.CharField(max_length=64)
    lease_until = models.DateTimeField()  # after this, any worker may take over

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "connection"], name="one_holder")]

    def __str__(self) -> str:
        return f"{self.connection} on {self.worker}"
