"""The keys in the links that set a password. allauth loads this before its own forms."""

from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator

from audit.kinds import Kind
from audit.models import Event


class Keys(PasswordResetTokenGenerator):
    """A key is good until its user sets a password, signs in or is invited again. Opening it does nothing."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        invitations = Event.objects.filter(kind=Kind.USER_INVITED, subject=f"user:{user}").count()
        return f"{super()._make_hash_value(user, timestamp)} {user.is_active} {invitations}"
