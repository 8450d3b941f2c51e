"""Why an action stands where it does, in a form that a program and a model can both read."""

from dataclasses import dataclass
from enum import StrEnum


class Code(StrEnum):
    # Denials, in the order in which they are checked.
    HALTED = "halted"
    SESSION_INACTIVE = "session_inactive"
    ACTOR_MISMATCH = "actor_mismatch"
    UNKNOWN_OPERATION = "unknown_operation"
    INVALID_ARGUMENTS = "invalid_arguments"
    INVALID_RESOURCE = "invalid_resource"
    RESOURCE_MISMATCH = "resource_mismatch"
    FORBIDDEN = "forbidden"
    OUTSIDE_INTENT = "outside_intent"
    GUARDRAIL = "guardrail"
    FACT_UNAVAILABLE = "fact_unavailable"
    CONDITION_ERROR = "condition_error"
    NO_ACTOR_TOKEN = "no_actor_token"  # noqa: S105
    DEFINITION_CHANGED = "definition_changed"
    APPROVAL_REQUIRED = "approval_required"
    STALE_REVISION = "stale_revision"
    # On the way.
    LOOKING_UP = "looking_up"
    ALLOWED = "allowed"
    OBSERVED = "observed"
    AWAITING_APPROVAL = "awaiting_approval"
    NO_REVIEWERS = "no_reviewers"
    APPROVED = "approved"
    # Other ends.
    DONE = "done"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    TARGET_REFUSED = "target_refused"
    UNREACHABLE = "unreachable"
    CALLER_FAILED = "caller_failed"
    OUTCOME_UNKNOWN = "outcome_unknown"
    SETTLED = "settled"


@dataclass(frozen=True)
class Reason:
    code: Code
    message: str


class Denied(Exception):
    """Stops the checks of an action at the first that fails."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.reason = Reason(code, message)


def quoted(text: str, limit: int = 200) -> str:
    """Someone else's words, fit to stand inside a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
