"""What a configuration file changes in an imported operation."""

from django.db import models

from .operations import Operation


class AdjustmentQuerySet(models.QuerySet["Adjustment"]):
    def waiting(self) -> "AdjustmentQuerySet":
        """Those whose operation is yet to be imported."""
        return self.exclude(name__in=Operation.objects.values("name"))


class Adjustment(models.Model):
    """The operation's own row holds the adjusted values, so nothing reads this to reach a verdict."""

    name = models.CharField(max_length=128, unique=True)  # of the operation, which need not exist yet
    changes = models.JSONField(default=dict)  # keyed as the operation is in a file
    replaced = models.JSONField(default=dict)  # what the operation had under those keys

    objects = AdjustmentQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
