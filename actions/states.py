from django.db import models


class State(models.TextChoices):
    PROPOSED = "proposed"
    VALIDATED = "validated"
    APPROVED = "approved"
    EXECUTING = "executing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    DENIED = "denied"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


UNSTARTED = (State.PROPOSED, State.VALIDATED, State.APPROVED)
STOPPED = {State.DENIED, State.REJECTED, State.EXPIRED, State.CANCELLED}
FINAL = {State.SUCCEEDED, State.FAILED, *STOPPED}
COUNTED = {*UNSTARTED, State.EXECUTING, State.SUCCEEDED, State.UNKNOWN}  # it ran, or still may

TRANSITIONS: dict[str, set[State]] = {
    "": {State.PROPOSED},
    State.PROPOSED: {State.VALIDATED, *STOPPED},
    State.VALIDATED: {State.APPROVED, *STOPPED},
    State.APPROVED: {State.EXECUTING, *STOPPED},
    State.EXECUTING: {State.SUCCEEDED, State.FAILED, State.DENIED, State.UNKNOWN},
    State.UNKNOWN: {State.SUCCEEDED, State.FAILED},
}
