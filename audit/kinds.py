from enum import StrEnum


class Kind(StrEnum):
    """The name of every audit event."""

    ACTION_MOVED = "action.moved"
    ACTION_ATTEMPTED = "action.attempted"
    ACTION_LOOKED_AGAIN = "action.looked_again"
    ACTION_DECIDED = "action.decided"
    ACTION_ESCALATED = "action.escalated"
    ACTION_LATE_RESULT = "action.late_result"
    ACTION_PRUNED = "action.pruned"
    GRANT_GIVEN = "grant.given"
    GRANT_REVOKED = "grant.revoked"
    SESSION_OPENED = "session.opened"
    SESSION_LABELLED = "session.labelled"
    SESSION_MOVED = "session.moved"
    TOKEN_ISSUED = "token.issued"  # noqa: S105
    TOKEN_REVOKED = "token.revoked"  # noqa: S105
    ACTOR_TOKEN_STORED = "actor_token.stored"  # noqa: S105
    ACTOR_TOKEN_REMOVED = "actor_token.removed"  # noqa: S105
    SECRETS_ENCRYPTED = "secrets.encrypted"
    USER_INVITED = "user.invited"
    USER_LINKED = "user.linked"
    CONFIG_SAVED = "config.saved"
    CONFIG_DELETED = "config.deleted"
    CONFIG_OWNER_CHANGED = "config.owner_changed"
    LOOK_UP_TRIED = "look_up.tried"
    ACCOUNT_CREATED = "account.created"
    ACCOUNT_CHANGED = "account.changed"
    ACCOUNT_DELETED = "account.deleted"
    ACCOUNT_GRANTED = "account.granted"
    ACCOUNT_REVOKED = "account.revoked"
    HALTED = "halt.set"
    RESUMED = "halt.lifted"
