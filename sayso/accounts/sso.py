"""Who a person from the identity provider is here. Only the issuer and subject say; never a name or email."""

import logging
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from audit.acting import acting
from audit.kinds import Kind
from audit.record import record

from .models import Link, MappedGroup

log = logging.getLogger(__name__)

WHO = "sso"
Claims = dict[str, Any]


def linked(person: User) -> bool:
    return bool(Link.objects.filter(user=person, provider=settings.OIDC_ISSUER).exists())


def turn_back(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("sso" if request.user.is_authenticated else "account_login")


def failed(request: HttpRequest, error: Exception | None) -> HttpResponse:
    # The provider's own words may quote a code or a secret.
    log.warning("Single sign-on failed: %s", type(error).__name__ if error else "refused, or out of date")
    return turn_back(request, "Single sign-on did not complete. Try again, and tell an admin if it stays so.")


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def on_authentication_error(
        self, request: HttpRequest, provider: object, exception: Exception | None = None, **_: object
    ) -> NoReturn:
        raise ImmediateHttpResponse(failed(request, exception))

    def pre_social_login(self, request: HttpRequest, login: SocialLogin) -> None:
        linking = login.state.get("process") == "connect"
        try:
            with transaction.atomic(), acting(WHO):
                claims = _claims(login)
                if linking:
                    _link(login, _own_account(request, login))
                elif not login.is_existing:
                    _link(login, _new_account(claims))
                _follow(login.user, claims)
        except ValidationError as refusal:
            raise ImmediateHttpResponse(turn_back(request, " ".join(refusal.messages))) from None
        if linking:
            update_session_auth_hash(request, login.user)
            raise ImmediateHttpResponse(redirect("sso"))


def _claims(login: SocialLogin) -> Claims:
    token, info = (login.account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
    if not token.get("sub") or token["sub"] != info.get("sub"):
        raise ValidationError("The identity provider's ID token and user info do not name the same person.")
    return {**info, **token}


def _groups(claims: Claims) -> set[Group]:
    claimed = claims.get(settings.OIDC_GROUPS_CLAIM)
    values = claimed if isinstance(claimed, list) else [claimed]
    return {each.group for each in MappedGroup.objects.select_related("group") if each.value in values}


def _own_account(request: HttpRequest, login: SocialLogin) -> User:
    if not isinstance(request.user, User):
        raise ValidationError("Sign in first, and then link your account.")
    if login.is_existing or linked(request.user):
        raise ValidationError("That identity, or this account, is linked already.")
    return request.user


def _new_account(claims: Claims) -> User:
    email = str(claims.get("email") or "")
    person = User(username=str(claims.get("preferred_username") or email), email=email)
    person.set_unusable_password()
    identity = f"Your subject at the identity provider is {claims['sub']}."
    if not _groups(claims):
        raise ValidationError(f"None of your groups gives access to Sayso. Ask an admin. {identity}")
    try:
        person.clean()
        person.clean_fields()
    except ValidationError:
        raise ValidationError(f"Your username or email is not valid here. Ask an admin. {identity}") from None
    # Nor may it be a second account: one person could then fill a quorum, or approve their own agent.
    same = Q(username__iexact=person.username) | (Q(email__iexact=email) if email else Q())
    if User.objects.filter(same).exists():
        raise ValidationError(
            "An account with your username or email exists. If it is yours, sign in with its password and "
            f"link it under Single sign-on, or ask an admin to. {identity}"
        )
    person.save()
    return person


def _link(login: SocialLogin, person: User) -> None:
    login.user = login.account.user = person
    login.account.save()
    record(Kind.USER_LINKED, WHO, f"user:{person}", issuer=login.account.provider, sub=login.account.uid)


def _follow(person: User, claims: Claims) -> None:
    """The provider decides who is in the mapped groups. The other groups are the admin's."""
    granted = _groups(claims)
    person.groups.remove(*({each.group for each in MappedGroup.objects.select_related("group")} - granted))
    person.groups.add(*granted)
    if person.has_usable_password():  # it would let them sign in without the provider being asked
        person.set_unusable_password()
        person.save(update_fields=["password"])
