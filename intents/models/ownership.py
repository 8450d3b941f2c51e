"""Whose configuration files an entry comes from."""

from django.db import models


class Ownership(models.Model):
    """Stands beside its entry and not in it, so that no digest, version or form ever holds the owner."""

    kind = models.CharField(max_length=100)  # the entry's model, such as intents.policy
    key = models.BigIntegerField()  # the entry's primary key
    owner = models.CharField(max_length=128)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_owner_per_entry")]
        default_permissions = ()

    def __str__(self) -> str:
        return self.owner
