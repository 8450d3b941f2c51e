from .actions import (
    AMENDED,
    FIXED,
    HAS_CARD,
    IS_COUNTED,
    LATE_SUCCESS,
    Action,
    Audience,
    actions_named,
    actions_numbered,
)
from .actor_tokens import ActorToken
from .context import RejectedResource, Tally, TrustedId
from .holders import Holder
from .mcp_requests import McpRequest
from .reviews import AmendmentCheck, Decision, Grant
from .trials import LookUpTrial

__all__ = [
    "AMENDED",
    "FIXED",
    "HAS_CARD",
    "IS_COUNTED",
    "LATE_SUCCESS",
    "Action",
    "ActorToken",
    "AmendmentCheck",
    "Audience",
    "Decision",
    "Grant",
    "Holder",
    "LookUpTrial",
    "McpRequest",
    "RejectedResource",
    "Tally",
    "TrustedId",
    "actions_named",
    "actions_numbered",
]
