from django.contrib.auth.models import User
from django.db import models

from intents.models import Connection


class ActorToken(models.Model):
    """A person's own token for a connection. Only `actions.actor_tokens` reads what is in it."""

    person = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    encrypted = models.TextField()
    stored_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "connection"], name="one_actor_token")]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.person}'s token for {self.connection}"
