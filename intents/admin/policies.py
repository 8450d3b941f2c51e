from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from audit.admin import page, require, who
from intents import entries, loosening, owners, versions
from intents.engine import policy as engine
from intents.models import Agent, Policy, PolicyVersion

from .config_forms import ConfigAdmin, ConfigForm
from .verdicts import VerdictsInput, found_lines

TIMING = ("ask_timeout", "session_timeout", "escalate_to", "escalate_after")
INTENT_ONLY = (*TIMING, "params")
GRANTS = ("grantable", "grant_count", "grant_timeout")
SUSPENSION = ("suspend_after_rejections", "suspend_after_denials")


def is_guardrail(request: HttpRequest, policy: Policy | None) -> bool:
    kind = policy.type if policy else request.POST.get("type") or request.GET.get("type")
    return kind == Policy.Type.GUARDRAIL


class GroupsInput(forms.MultipleChoiceField):
    """Names of groups. One that has been deleted stays on offer for as long as it is ticked."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, stored: list[str], help_text: str) -> None:
        names = sorted({*Group.objects.values_list("name", flat=True), *stored})
        super().__init__(choices=[(name, name) for name in names], required=False, help_text=help_text)
        self.stored = stored

    def clean(self, value: Any) -> list[str]:
        chosen = super().clean(value)
        return list(self.stored if set(chosen) == set(self.stored) else chosen)


class PolicyForm(ConfigForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "verdicts" not in self.fields:  # for someone who may only look
            return
        policy = self.instance
        kind = policy.type or self.data.get("type") or self.initial.get("type")
        guardrail = kind == Policy.Type.GUARDRAIL
        self.initial["type"] = Policy.Type.GUARDRAIL if guardrail else Policy.Type.INTENT
        self.initial["verdicts"] = policy.verdicts
        self.fields["type"].widget = forms.HiddenInput()
        self.fields["verdicts"] = VerdictsInput(policy.verdicts, guardrail)
        otherwise = "the intent's reviewers are asked" if guardrail else "the session's own actor reviews"
        self.fields["reviewers"] = GroupsInput(
            policy.reviewers, f"The groups whose members may approve. With none, {otherwise}."
        )
        if "escalate_to" in self.fields:
            self.fields["escalate_to"] = GroupsInput(
                policy.escalate_to, str(Policy._meta.get_field("escalate_to").help_text)
            )
        self.fields["self_approval"].widget.choices = [
            ("unknown", "Default"),
            ("true", "Yes"),
            ("false", "No"),
        ]

    @property
    def wants_replay(self) -> bool:
        return "_replay" in self.data and not self.errors

    def proposed_policy(self) -> engine.Policy:
        """The policy as a valid form would save it, for the engine. Nothing is stored."""
        current = self.instance.current
        return engine.read_policy(entries.entry_of(self.instance), current.number + 1 if current else 1)


@admin.register(Policy)
class PolicyAdmin(ConfigAdmin):
    form = PolicyForm
    list_display = ["name", "type", "version", "description"]
    list_filter = ["type"]
    list_select_related = ["current"]
    search_fields = ["name", "description"]
    sections = {
        "Verdicts": ("verdicts",),
        "Who answers an ASK": ("reviewers", "quorum", "self_approval"),
    }
    rare = {
        "Time limits and escalation": TIMING,
        "What the host gives a session": ("params",),
        "Standing grants": GRANTS,
        "Suspension": SUSPENSION,
    }

    def version(self, policy: Policy) -> int | None:
        return policy.current.number if policy.current else None

    def get_urls(self) -> list[URLPattern]:
        search = path("search/", self.admin_site.admin_view(self.search_view), name="intents_policy_search")
        return [search, *super().get_urls()]

    def search_view(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied
        text = request.GET.get("text", "").replace("\0", "")[:200]
        return HttpResponse(found_lines(text, is_guardrail(request, None)))

    def get_exclude(self, request: HttpRequest, obj: Policy | None = None) -> Any:
        return (*INTENT_ONLY, *GRANTS, *SUSPENSION) if is_guardrail(request, obj) else None

    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        edited = form.instance
        if edited.current is None:
            return []
        return loosening.by_editing(edited.current.compiled, engine.read_policy(entries.entry_of(edited), 0))

    def consequences_of_deleting(self, request: HttpRequest, row: Policy) -> list[str]:
        rules = row.current.compiled if row.current else None
        return loosening.by_removing(rules) if rules and rules.guardrail else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, lacking, protected = super().get_deleted_objects(objs, request)
        # The database would take the intent off these agents' lists, with no check and no record.
        choosers = Agent.objects.filter(intents__in=list(objs)).distinct()
        return shown, counts, lacking, [*protected, *(f"Agent: {agent}" for agent in choosers)]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        policy = kwargs.get("obj")
        kind = "guardrail" if is_guardrail(request, policy) else "intent"
        context["title"] = kind.capitalize() if policy else f"Add {kind}"
        if not owners.owner_of(policy):
            context["consequences_heading"] = f"Nothing is saved yet. This loosens the {kind}:"
        return super().render_change_form(request, context, *args, **kwargs)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Versions take the place of Django's own log, which knows nothing of `sayso apply`."""
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        policy = self.get_object(request, unquote(object_id))
        if policy is None or policy.current is None:
            raise Http404
        if request.method == "POST":
            return self._restore(request, policy)
        newest = policy.versions.order_by("-number")
        new = _version(policy, request.GET["to"]) if "to" in request.GET else policy.current
        before = newest.filter(number__lt=new.number).first() or new
        old = _version(policy, request.GET["from"]) if "from" in request.GET else before
        return page(
            request,
            "admin/versions.html",
            f"Versions of {policy}",
            policy=policy,
            numbers=list(newest.values_list("number", flat=True)),
            versions=Paginator(newest.defer("document"), 50).get_page(request.GET.get("page")),
            old=old,
            new=new,
            lines=versions.diff(old, new),
            consequences=_of_restoring(policy, policy.current, new) if "restore" in request.GET else [],
            heading="Nothing is restored yet. "
            + (
                "If you restore it:"
                if owners.owner_of(policy)
                else "Restoring this version loosens the policy:"
            ),
        )

    def _restore(self, request: HttpRequest, policy: Policy) -> HttpResponse:
        require(request, "intents.change_policy")
        version = _version(policy, request.POST.get("restore", ""))
        seen = _version(policy, request.POST.get("seen", ""))
        unconfirmed = seen == policy.current and "confirmed" not in request.POST
        if unconfirmed and _of_restoring(policy, seen, version):
            return redirect(f"{request.path}?from={seen.number}&to={version.number}&restore")
        try:
            now = versions.restore(version, seen, who(request))
        except ValidationError as error:
            self.message_user(request, f"Nothing was restored: {' '.join(error.messages)}", "error")
        else:
            self.message_user(
                request, f"Version {now.number} is in force. It reads as version {version.number}."
            )
        return redirect(request.path)


def _of_restoring(policy: Policy, current: PolicyVersion, old: PolicyVersion) -> list[str]:
    return [*filter(None, [owners.warning(policy)]), *loosening.by_editing(current.compiled, old.compiled)]


def _version(policy: Policy, number: str) -> PolicyVersion:
    found = policy.versions.filter(number=number).first() if number.isdecimal() and len(number) < 10 else None
    if found is None:
        raise Http404
    return found
