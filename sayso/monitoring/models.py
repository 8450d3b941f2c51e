from django.db import models


class Heartbeat(models.Model):
    worker = models.CharField(max_length=300, primary_key=True)  # host and process id
    at = models.DateTimeField()
    credentials = models.JSONField(default=list)  # the names of its credentials and keys, never their values

    def __str__(self) -> str:
        return self.worker


class Tally(models.Model):
    """A running total over the audit record, so that no scrape has to count history."""

    name = models.CharField(max_length=100, primary_key=True)
    value = models.FloatField()

    def __str__(self) -> str:
        return self.name
