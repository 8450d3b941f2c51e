"""Ends sessions when what they rest on is taken away.

The admin, `sayso apply` and single sign-on all write these rows, so model signals catch the change. If one is
missed, `authority.check_active` still lets nothing run.
"""

from django.contrib.auth.models import Group, User
from django.db.models import Q, signals

from audit.acting import who

from . import sessions, tokens
from .models import Agent, AgentToken, Session

ENFORCED = "The agent is no longer observed: its intent is now in force."
DEACTIVATED = "The actor was deactivated."
LEFT_GROUP = "The actor has left the group of the agent's token."
# Nobody decided against these sessions, so `/mcp` may open the next one as soon as the token allows it.
CHANGES_OF_AUTHORITY = (ENFORCED, DEACTIVATED, LEFT_GROUP)


def watch() -> None:
    signals.pre_delete.connect(_token_deleted, AgentToken)  # as it is with its agent or its group
    signals.post_save.connect(_agent_saved, Agent)
    signals.post_save.connect(_user_saved, User)
    signals.m2m_changed.connect(_members_changed, User.groups.through)


def _token_deleted(instance: AgentToken, **_: object) -> None:
    tokens.revoke(instance, who())


def _agent_saved(instance: Agent, created: bool, **_: object) -> None:
    # Saving has locked the agent's row, which `open_session` locks before it reads the mode.
    if not created and not instance.observed:
        observed = Session.objects.filter(token__agent=instance, observed=True)
        sessions.end_all(observed, who(), ENFORCED)


def _user_saved(instance: User, created: bool, **_: object) -> None:
    # Other sessions need a permission for every action, and a deactivated user has none.
    if not created and not instance.is_active:
        theirs = Session.objects.filter(Q(token__group__isnull=False) | Q(observed=True), actor=instance)
        sessions.end_all(theirs, who(), DEACTIVATED)


def _members_changed(instance: User | Group, action: str, pk_set: set[int] | None, **_: object) -> None:
    if action not in ("pre_remove", "pre_clear"):
        return
    near, far = ("user", "group") if isinstance(instance, User) else ("group", "user")
    which = {near: instance} if pk_set is None else {near: instance, f"{far}__in": pk_set}
    leaving = User.groups.through.objects.filter(**which)
    # One side is a single row, so every pair of these users and these groups is a membership that ends.
    people, groups = leaving.values("user"), leaving.values("group")
    sessions.lock_people(User.objects.filter(pk__in=people))
    theirs = Session.objects.filter(actor__in=people, token__group__in=groups)
    sessions.end_all(theirs, who(), LEFT_GROUP)
