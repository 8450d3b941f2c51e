"""Holds people to the second factor that an admin requires of them."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.backends.base import SessionBase
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from actions.api.problems import problem
from database.encryption import WrongKey
from sayso.runtime.middleware import is_agent_route

from .destination import pass_on
from .models import Rules

log = logging.getLogger(__name__)

PROVEN = "totp"  # in the session: the authenticator that this browser has shown a code for
ENROLMENT = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}


def required_of(person: User) -> bool:
    return bool(_required_among([person]))


def satisfied(person: User, session: SessionBase) -> bool:
    return bool(satisfied_among({"": (person, session.get(PROVEN))}))


def satisfied_among(logins: Mapping[str, tuple[User, int | None]]) -> set[str]:
    """The keys of the logins that meet the rules. Each has its person, and what its session holds as PROVEN.

    Having an authenticator is not enough: a session that began before it must not gain by it.
    """
    required = _required_among(person for person, _ in logins.values())
    apps = Authenticator.objects.filter(user__in=required, type=Authenticator.Type.TOTP)
    proofs = set(apps.values_list("user", "pk")) if required else set()
    return {
        key
        for key, (person, proven) in logins.items()
        if person.pk not in required or (person.pk, proven) in proofs
    }


def _required_among(people: Iterable[User]) -> set[int]:
    levels = set(Rules.objects.values_list("require_totp", flat=True))
    everyone, staff = Rules.Who.EVERYONE in levels, Rules.Who.STAFF in levels
    return {person.pk for person in people if everyone or (staff and person.is_staff)}


def note_code(request: HttpRequest, user: User, **_: object) -> None:
    """A recovery code stands in for the app's."""
    request.session[PROVEN] = app_of(user).values_list("pk", flat=True).first()


def note_enrolment(request: HttpRequest, user: User, authenticator: Authenticator, **_: object) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        note_code(request, user)


class Middleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: object) -> HttpResponse | None:
        if is_agent_route(request.path):  # it grants nothing to a login, so none is read
            return None
        person = request.user
        if not isinstance(person, User) or satisfied(person, request.session):
            return None
        if request.path.startswith("/api/"):
            return problem(403, "totp_required", "Sign in with a code from an authenticator app first.")
        if app_of(person).exists():
            logout(request)
            return redirect_to_login(request.get_full_path())
        if request.resolver_match and request.resolver_match.view_name in ENROLMENT:
            return None
        to_set_up = redirect("mfa_activate_totp")
        add_never_cache_headers(to_set_up)  # or Back would replay it, in a circle, once the app is on
        return pass_on(request.get_full_path() if request.method == "GET" else "", to_set_up)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, WrongKey):
            return None
        log.warning(
            "An authenticator app was stored with an encryption key that is not set. Run `sayso doctor`."
        )
        return render(request, "mfa/lost_key.html", status=503)


def app_of(person: User) -> Any:
    return Authenticator.objects.filter(user=person, type=Authenticator.Type.TOTP)
