"""The reviewer's pages. Reading one changes nothing, so a mail scanner may follow any link."""

from contextlib import suppress
from typing import cast
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest
from django.db.models import Exists, F, OuterRef, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from actions import decisions
from actions.models import Grant
from actions.review import grants, obstacles
from audit.canonical import digest
from intents import sessions
from intents.models import Session
from intents.problems import Problem

from . import amending, cards, visibility
from .feed import Feed, PageQuery
from .granting import TermsForm, VoteForm
from .history import Paged, Search

MAX_GRANTS = 100  # on a timeline; those in force come first
TOO_LATE = "The card changed while you filled in the form, so you approved nothing and gave no grant."


def _person(request: HttpRequest) -> User:
    return cast(User, request.user)


def _grants_for(person: User) -> QuerySet[Grant]:
    visible = Exists(visibility.actions_for(person).filter(pk=OuterRef("origin")))
    found = Grant.objects.filter(visible).select_related("origin")
    return found.defer(*(f"origin__{name}" for name in (*visibility.BULK, *visibility.UNSHOWN)))


@never_cache
@require_safe
@login_required
def inbox(request: HttpRequest) -> HttpResponse:
    query = PageQuery({"q": request.GET.get("q")})
    if not query.is_valid():
        raise BadRequest("The filter is too long, or not text.")
    search = query.cleaned_data["q"]
    return render(request, "approvals/inbox.html", {"q": search, **Feed(search).news(_person(request))})


@never_cache
@require_safe
@login_required
def card(request: HttpRequest, id: UUID) -> HttpResponse:
    news = Feed(card=id).news(_person(request))
    if not news["cards"]:
        raise Http404
    return render(request, "approvals/card.html", {"id": id, **news})


@never_cache
@require_safe
@login_required
def amend(request: HttpRequest, id: UUID) -> HttpResponse:
    match cards.load(_person(request), [id]):
        case [cards.ActionCard(action=action, task="decide" | "reconsider", obstacle=None)]:
            fields = amending.fields_of(action)
            context = {"action": action, "fields": fields if len(fields) <= amending.MAX_FIELDS else None}
            return render(request, "approvals/amend.html", {**context, "limit": amending.MAX_FIELDS})
        case _:
            return redirect("card", id)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def grant(request: HttpRequest, id: UUID) -> HttpResponse:
    person = _person(request)
    match cards.load(person, [id]):
        case [cards.ActionCard(task="decide", obstacle=None) as shown]:
            action, shown.task = shown.action, "grant"
        case [cards.ActionCard(action=action)] if request.method == "POST":
            if not action.decisions.filter(person=person).exclude(terms_text="").exists():  # sent twice
                messages.warning(request, TOO_LATE)
            return redirect("card", id)
        case _:
            return redirect("card", id)
    most, proposed = grants.ceiling_for(action), grants.proposed(action)
    agreed, problem = digest(proposed.text) if proposed else "", grants.obstacle(action, person)
    posted, form = request.POST if request.method == "POST" else None, None
    if most and not problem:
        # A vote is for the terms that were on the page, never for some that were proposed meanwhile.
        agrees = proposed and (not posted or posted.get("agreed") == agreed)
        form = VoteForm(posted) if agrees else TermsForm(posted, action, most)
        if form.is_valid():
            terms, comment = (
                form.terms() if isinstance(form, TermsForm) else proposed,
                form.cleaned_data["comment"],
            )
            try:
                decisions.approve(action, person, request.POST.get("digest", ""), comment, terms)
                return redirect("card", id)
            except Problem as refused:
                problem = refused
    context = {
        "action": action,
        "card": shown.html(whole=True),
        "form": form,
        "proposed": proposed,
        "agreed": agreed,
        "waiting": grants.waiting_beside(action).count(),
        "error": problem,
    }
    return render(request, "approvals/grant.html", context)


@require_POST
@login_required
def revoke_grant(request: HttpRequest, id: UUID) -> HttpResponse:
    person = _person(request)
    found = get_object_or_404(_grants_for(person), pk=id)
    visibility.require_may_end(found.session, person)
    grants.revoke(found, f"user:{person}")
    return redirect("timeline", found.session_id)


@never_cache
@require_safe
@login_required
def history(request: HttpRequest) -> HttpResponse:
    person, form = _person(request), Search(request.GET)
    actions, older = form.page(*visibility.ordered_subsets_for(person))
    live = visibility.sessions_for(person).filter(state__in=Session.LIVE).defer("params_text")
    context = {"form": form, "actions": actions, "older": older, "live": live.order_by("-created_at")[:20]}
    return render(request, "approvals/history.html", context)


@never_cache
@require_safe
@login_required
def timeline(request: HttpRequest, id: UUID) -> HttpResponse:
    person = _person(request)
    session = get_object_or_404(visibility.sessions_for(person), pk=id)
    actions, older = Paged(request.GET).page(session.actions.annotate(key=F("pk")).order_by("-key"))
    # As on a card, a reviewer gets the outline of the session's other actions, and no way into them.
    visible = visibility.actions_for(person).filter(pk__in=[action.pk for action in actions])
    context = {
        "session": session,
        "actions": actions[::-1],
        "older": older,
        "outlined": {action.pk for action in actions} - set(visible.values_list("pk", flat=True)),
        "live": session.state in Session.LIVE,
        "grants": _grants_for(person).filter(session=session).order_by("-expires_at")[:MAX_GRANTS],
        "may_end": visibility.may_end(session, person),
        "obstacle": obstacles.find_for_sessions([session]).get(session.pk),
    }
    return render(request, "approvals/timeline.html", context)


@require_POST
@login_required
def end_session(request: HttpRequest, id: UUID) -> HttpResponse:
    person = _person(request)
    session = get_object_or_404(visibility.sessions_for(person), pk=id)
    visibility.require_may_end(session, person)
    sessions.end(session, f"user:{person}", f"{person} ended this session.")
    return redirect("timeline", id)


@require_POST
@login_required
def resume_session(request: HttpRequest, id: UUID) -> HttpResponse:
    person = _person(request)
    session = get_object_or_404(visibility.sessions_for(person), pk=id)
    visibility.require_may_end(session, person)
    with suppress(Problem):  # someone was quicker, or has halted the agent: the timeline shows which
        sessions.resume(session, person)
    return redirect("timeline", id)
