import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from actions.analysis.explain import Question, explain
from actions.analysis.given_facts import UnusableFacts
from actions.analysis.replay import causes_of_errors
from actions.models import Action, Decision
from audit.admin import RecordAdmin, page, require, shown
from intents.models import Session
from intents.models.operations import defined_operations

from . import tools  # noqa: F401 (it registers its pages)
from .look_ups import try_look_up
from .overview import PERIODS, Overview
from .suggestions import suggestions_for


def try_it(request: HttpRequest) -> HttpResponse:
    require(request, "intents.view_policy")
    # Posted, so that arguments stay out of URLs and logs.
    form = Question(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    try:
        answer = explain(**form.cleaned_data) if form.is_valid() else None
    except UnusableFacts as error:
        answer = None
        form.add_error("facts", str(error))
    return page(
        request,
        "admin/try.html",
        "Try it",
        form=form,
        answer=answer,
        operations=[each.name for each in defined_operations()],
    )


def overview(request: HttpRequest) -> HttpResponse:
    require(request, "actions.view_action")
    period = request.GET.get("period", "")
    period = period if period in PERIODS else "week"
    return page(request, "admin/overview.html", "Overview", of=Overview(period), periods=PERIODS)


@admin.register(Action)
class ActionAdmin(RecordAdmin):
    list_display = ["at", "agent", "actor", "call", "verdict", "mode", "state", "reason_code"]
    list_filter = ["state", "created_at"]
    list_select_related = ["actor"]
    search_fields = ["=action_id", "=agent", "=actor__username", "=operation"]
    search_help_text = (
        "By resource, actionId, a card's id or link, or the whole name of an agent, actor or operation"
    )
    concealed = ("claim_digest",)
    json_fields = ("envelope_text", "definition_text", "result_text", "facts_text", "shown_text")
    record_template = "admin/action.html"

    def get_urls(self) -> list[URLPattern]:
        return [
            path("try/", self.admin_site.admin_view(try_it), name="try"),
            path("look-up/<int:pk>/", self.admin_site.admin_view(try_look_up), name="try-look-up"),
            path(
                "look-up/<int:pk>/<uuid:trial_id>/",
                self.admin_site.admin_view(try_look_up),
                name="try-look-up",
            ),
            path("overview/", self.admin_site.admin_view(overview), name="overview"),
            path("suggestions/<int:pk>/", self.admin_site.admin_view(suggestions_for), name="suggestions"),
            *super().get_urls(),
        ]

    def facts(self, record: Any) -> Iterator[tuple[str, str]]:
        if record.session.observed:
            said = record.ruling.intent_verdict
            yield "Observed", "No intent was in force." + f" Its intent would have said {said}." * bool(said)
        yield from (("Why a rule failed", cause) for cause in causes_of_errors(record))
        yield from super().facts(record)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        found, duplicates = super().get_search_results(request, queryset, search_term)
        if not (term := search_term.strip()):
            return found, duplicates
        # A bare word must be a whole resource, or `pay` would find every action on `payees/…`.
        more = Q(resource__icontains=term) if "/" in term else Q(resource__iexact=term)
        for spelling in {json.dumps(term), json.dumps(term, ensure_ascii=False)}:  # SQLite's, PostgreSQL's
            more |= Q(resources__icontains=spelling)
        with suppress(ValueError):
            more |= Q(uuid=UUID(re.split("[/:]", term)[-1]))
        return found | queryset.filter(more), duplicates

    def get_queryset(self, request: HttpRequest) -> Any:
        # Each of these can be megabytes, and a list shows a hundred rows.
        rows = super().get_queryset(request).defer(*self.json_fields, "resources", "findings")
        return rows.annotate(observed=Exists(Session.objects.filter(pk=OuterRef("session"), observed=True)))

    @admin.display(description="Intent")
    def mode(self, action: Any) -> str:
        return "not in force" if action.observed else "in force"

    @admin.display(description="At (UTC)", ordering="created_at")
    def at(self, action: Action) -> str:
        return f"{action.created_at:%Y-%m-%d %H:%M}"

    def call(self, action: Action) -> str:
        more = "…" * (len(action.resource) > 200)
        return shown(f"{action.operation} {action.resource_beside_name[:200]}{more}".strip())


@admin.register(Decision)
class DecisionAdmin(RecordAdmin):
    list_display = ["created_at", "person", "choice", "on", "saying"]
    list_filter = ["choice", "created_at"]
    list_select_related = ["person", "action"]
    search_fields = ["=person__username", "=action__action_id"]
    search_help_text = "By a whole username or actionId"

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer(*(f"action__{name}" for name in ActionAdmin.json_fields))

    def on(self, decision: Decision) -> str:
        return shown(decision.action)

    def saying(self, decision: Decision) -> str:
        return shown(decision.comment)
