from django.db import models

from intents.models import Session

from .actions import Action


class McpRequest(models.Model):
    """One `tools/call`. MCP has no id for a call, so these rows tell a repeat from a new one."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+", db_index=False)
    call_digest = models.CharField(max_length=64)  # of its envelope; empty if only a cancellation came
    # The action that it started or joined, and not an amendment of that. None while the session is pending.
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+", db_index=False)
    name = models.CharField(max_length=64, blank=True)  # a digest of what the client calls it, if anything
    cancelled = models.BooleanField(default=False)
    delivered_at = models.DateTimeField(null=True)  # when it was given the action's outcome

    class Meta:
        indexes = [
            models.Index(fields=["call_digest", "action", "delivered_at"], name="mcp_request_call"),
            models.Index(fields=["session", "name"], name="mcp_request_name"),
        ]

    def __str__(self) -> str:
        return self.call_digest
