from datetime import timedelta
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class LookUpTrial(models.Model):
    """An admin's question to a worker: what would this operation's look-ups give?"""

    KEPT = timedelta(minutes=10)

    id = models.UUIDField(primary_key=True, default=uuid4)
    person = models.ForeignKey(User, models.CASCADE, related_name="+")  # who asks, and alone sees the answer
    actor = models.ForeignKey(User, models.CASCADE, related_name="+")
    operation = models.CharField(max_length=200)
    arguments_text = models.TextField()
    params_text = models.TextField()
    started = models.BooleanField(default=False)
    answer_text = models.TextField(blank=True)  # empty until answered. See `worker.trials`
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"A trial of the look-ups of {self.operation}"
