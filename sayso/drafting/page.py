"""The admin's page for a draft. Its address holds the period and the verdicts, for Back and for a link."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from actions.analysis.enforcement_cost import EnforcementCost
from actions.analysis.seen_calls import Period, SeenCalls, parse_since
from audit.admin import page, require, who
from audit.canonical import digest
from intents.engine.policy import Verdict
from intents.models import Agent
from sayso.config import ownership
from sayso.config.apply import apply
from sayso.config.files import ConfigEntry, ConfigError

from . import evidence
from .entries import IntentDraft, usual_verdict
from .file import as_file

TO_WRITE = {
    "operations": "intents.add_operation",
    "permissions": "intents.add_permission",
    "policies": "intents.add_policy",
    "agents": "intents.change_agent",
}
DENIALS_SHOWN = 100
NOT_AS_READ = (
    "Nothing was saved, because this is no longer the draft that was replayed: a verdict, a call's outcome "
    "or the configuration has changed. Read it again, and then enforce it."
)


def draft_page(request: HttpRequest, pk: int) -> HttpResponse:
    if not request.user.has_perm("intents.change_agent"):
        require(request, "intents.view_agent")
    require(request, "actions.view_action")  # the evidence quotes arguments
    agent = get_object_or_404(Agent, pk=pk)
    if (agent.intent_id or agent.intents.exists()) and not request.user.has_perm("intents.change_policy"):
        require(request, "intents.view_policy")  # the warnings quote its rules
    title = f"Draft an intent for {agent}"
    if not agent.observed:
        if request.method == "POST":
            return _enforced_already(request, agent)
        return page(request, "admin/intent_draft.html", title, agent=agent)
    if "until" not in request.GET:
        return _fix_period(request)
    seen = SeenCalls(agent.name, _period(request.GET))
    given = request.POST if request.method == "POST" else request.GET
    chosen = {name: Verdict(given[_key(name)]) for name in seen.tools if given.get(_key(name)) in [*Verdict]}
    if request.method == "POST":
        done = _enforce(request, agent, seen, chosen) if "enforce" in request.POST else None
        return done or redirect(f"{request.path}?{_query(seen, chosen)}")
    deque(seen.read(), maxlen=0)
    draft = IntentDraft(agent, seen, chosen)
    return page(request, "admin/intent_draft.html", title, agent=agent, **_context(request, draft))


def _fix_period(request: HttpRequest) -> HttpResponse:
    try:
        since = parse_since(text) if (text := request.GET.get("since", "").strip()) else None
    except ValueError as error:
        messages.error(request, f"This draft covers all that was observed, because {error}.")
        since = None
    return redirect(f"{request.path}?{urlencode(_period_query(Period.until_now(since)))}")


def _period(query: Mapping[str, Any]) -> Period:
    try:
        until = min(max(int(query["until"]), 0), Period.until_now().last_action)
        return Period(parse_since(query["from"]) if query.get("from") else None, until)
    except ValueError:
        raise BadRequest("The address names no period.") from None


def _period_query(period: Period) -> dict[str, object]:
    return {"until": period.last_action} | ({"from": period.since.isoformat()} if period.since else {})


def _query(seen: SeenCalls, chosen: Mapping[str, Verdict]) -> str:
    changed = {_key(name): each for name, each in chosen.items() if each != usual_verdict(seen.tools[name])}
    return urlencode(_period_query(seen.period) | changed)


def _key(tool: str) -> str:
    """Short, so that every verdict fits in an address."""
    return f"v{digest(tool)[:16]}"


def _lacking_rights(request: HttpRequest, draft: IntentDraft) -> list[str]:
    needed = [TO_WRITE[section] for section, entries in draft.sections.items() if entries]
    return [each for each in needed if not request.user.has_perm(each)]


def _enforce(
    request: HttpRequest, agent: Agent, seen: SeenCalls, chosen: Mapping[str, Verdict]
) -> HttpResponse | None:
    """None if the person is to read it again."""
    deque(seen.read(), maxlen=0)  # before any lock is taken
    try:
        with transaction.atomic():
            ownership.take_turn()
            agent = get_object_or_404(Agent.objects.select_for_update(no_key=True), pk=agent.pk)
            if not agent.observed:
                return _enforced_already(request, agent)
            draft = IntentDraft(agent, seen, chosen)
            for right in _lacking_rights(request, draft):
                require(request, right)
            if draft.digest != request.POST.get("digest") or seen.definitions_changed():
                messages.warning(request, NOT_AS_READ)
                return None
            entries = [
                ConfigEntry(Path("draft"), section, entry["name"], entry)
                for section, each in draft.sections.items()
                for entry in each
            ]
            apply(entries, who(request))
    except ConfigError as error:
        messages.error(request, f"Nothing was saved. {error}")
        return None
    messages.success(request, f"The agent {agent} is now enforced, with the intent {draft.intent['name']}.")
    return redirect("admin:intents_agent_change", agent.pk)


def _enforced_already(request: HttpRequest, agent: Agent) -> HttpResponse:
    messages.warning(request, f"The agent {agent} is enforced already, so nothing more was saved.")
    return redirect("admin:intents_agent_change", agent.pk)


def _context(request: HttpRequest, draft: IntentDraft) -> dict[str, Any]:
    seen = draft.seen
    context = {"since": seen.period.since, "left_out": list(evidence.left_out(draft))}
    if not draft.tools:
        return context | {"nothing": evidence.why_nothing(draft)}
    cost = EnforcementCost(seen, draft.policy, draft.operations, draft.permissions)
    denials = cost.newest_denials(DENIALS_SHOWN)
    rows = [
        {
            "tool": tool,
            "key": _key(tool.name),
            "verdict": draft.verdicts[tool.name],
            "headline": evidence.headline(tool),
            "details": list(evidence.details(tool)),
            "rarities": list(evidence.rarities(tool, seen)),
            "rare_calls": [pk for pk in evidence.calls_to_open(tool, seen) if pk not in tool.examples],
        }
        for tool in draft.tools
    ]
    return context | {
        "draft": draft,
        "overview": evidence.overview(seen),
        "warnings": list(draft.warnings()),
        "rows": rows,
        "verdicts": list(Verdict),
        "cost": cost,
        "denials": denials,
        "file": as_file(draft),
        "lacking_rights": _lacking_rights(request, draft),
    }
