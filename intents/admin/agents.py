import secrets
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from audit.admin import RecordAdmin, page, require, who
from audit.canonical import canonical, digest
from intents import loosening, tokens
from intents.models import Agent, AgentToken, Permission, Policy, Session
from intents.models.fields import SecondsInput

from .config_forms import ConfigAdmin, ConfigForm

SHOWN_AGAIN_FOR = timedelta(minutes=1)


@admin.register(Permission)
class PermissionAdmin(ConfigAdmin):
    sections = {
        "For one user, or one group": ("user", "group"),
        "What they may do": ("operations", "resources"),
    }
    list_display = ["name", "holder", "may_use", "on"]
    list_select_related = ["user", "group"]
    search_fields = ["name", "user__username", "group__name"]

    def holder(self, permission: Permission) -> str:
        return str(permission.user or f"{permission.group} (group)")

    def may_use(self, permission: Permission) -> str:
        return ", ".join(permission.operations)

    def on(self, permission: Permission) -> str:
        return ", ".join(permission.resources)


class AgentForm(ConfigForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "mode" in self.fields:
            self.fields["mode"].required = False

    def clean_mode(self) -> str:
        return self.cleaned_data["mode"] or Agent.Mode.ENFORCE.value

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if data.keys() >= {"mode", "intent", "intents"}:
            Agent(mode=data["mode"]).check_intents(data["intent"], data["intents"])
        return data


@admin.register(Agent)
class AgentAdmin(ConfigAdmin):
    form = AgentForm
    list_display = ["name", "mode", "intent", "or_one_of", "description"]
    list_filter = ["mode"]
    list_select_related = ["intent"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("intents")

    def or_one_of(self, agent: Agent) -> str:
        return ", ".join(map(str, agent.intents.all()))

    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        if not form.editing:  # it has no token yet
            return []
        stored, pinned = Agent.objects.get(pk=form.instance.pk), form.cleaned_data["intent"]
        if form.cleaned_data["mode"] == Agent.Mode.OBSERVE:
            return [] if stored.observed else _of_observing(stored)
        if stored.observed:  # any intent lets less through than none
            return _of_enforcing(stored)
        old = [stored.intent] if stored.intent else list(stored.intents.all())
        lines = []
        for intent in [pinned] if pinned else form.cleaned_data["intents"]:
            if intent not in old:
                lines += [
                    f"{stored} gains the intent {intent}",
                    *_loosened_compared_with_nearest(old, intent),
                ]
        if pinned and not stored.intent:
            lines.append(f"Sessions of {stored} start without their actor's approval")
        return lines

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        for token in obj.tokens.all():
            tokens.revoke(token, who(request))  # in the admin's name, rather than Sayso's
        super().delete_model(request, obj)


def _of_observing(agent: Agent) -> list[str]:
    return [
        f"In new sessions of {agent}, no intent is in force: what it would deny or ask about goes ahead",
        f"{agent} can use every operation that its actor has a permission for, and any tool of its own",
        *([] if agent.intent else [f"Sessions of {agent} start without their actor's approval"]),
    ]


def _of_enforcing(agent: Agent) -> list[str]:
    live = Session.objects.filter(token__agent=agent, observed=True, state__in=Session.LIVE).exists()
    return [f"The observed sessions of {agent} end, and what has not started in them is cancelled"] * live


def _loosened_compared_with_nearest(intents: list[Policy], new: Policy) -> list[str]:
    comparisons = (
        [
            f"{line} (compared with {old})"
            for line in loosening.by_editing(old.current.compiled, new.current.compiled)
        ]
        for old in intents
        if old.current and new.current
    )
    return min(comparisons, key=len, default=[])


class IssueForm(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.all())
    actor = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        help_text="The person whom the agent works for. It can do no more than their permissions allow.",
        required=False,
    )
    group = forms.ModelChoiceField(
        Group.objects.order_by("name"),
        label="Or any member of",
        help_text="For a service with many users. Whoever holds the token can act as any of them.",
        required=False,
    )
    expires_in = SecondsInput(required=False, help_text="Such as 12h or 90d. Left empty, it never expires.")
    nonce = forms.CharField(widget=forms.HiddenInput, required=False, initial=secrets.token_hex)

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["actor"]) == bool(self.cleaned_data["group"]):
            self.add_error("actor", "Choose either an actor or a group.")

    def issue(self, request: HttpRequest) -> tuple[AgentToken, str] | None:
        """A form that is sent twice gives one token twice, as the browser shows only the last reply."""
        agent, seconds = self.cleaned_data["agent"], self.cleaned_data["expires_in"]
        actor = self.cleaned_data["actor"] or self.cleaned_data["group"]
        nonce = self.cleaned_data["nonce"] or secrets.token_hex()
        sent = canonical(
            [request.session.session_key, nonce, agent.pk, type(actor).__name__, actor.pk, seconds]
        )
        secret = tokens.AGENT + salted_hmac("agent token", sent, algorithm="sha256").hexdigest()
        expires_at = timezone.now() + timedelta(seconds=seconds) if seconds else None
        try:
            return tokens.issue(agent, actor, who(request), expires_at, secret)
        except IntegrityError:
            fresh = AgentToken.objects.filter(
                created_at__gt=timezone.now() - SHOWN_AGAIN_FOR, revoked_at=None
            )
            token = fresh.filter(digest=digest(secret)).first()
            return (token, secret) if token else None


@admin.register(AgentToken)
class AgentTokenAdmin(RecordAdmin):
    list_display = ["__str__", "agent", "acts_for", "status", "created_at", "expires_at", "last_used_at"]
    list_filter = ["agent"]
    list_select_related = ["agent", "actor", "group"]
    search_fields = ["prefix", "agent__name", "actor__username", "group__name"]
    concealed = ("digest",)
    actions = ["revoke"]

    def status(self, token: AgentToken) -> str:
        return "valid" if token.valid else "revoked" if token.revoked_at else "expired"

    def is_live(self, record: AgentToken) -> bool:
        return record.revoked_at is None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("intents.add_agenttoken")

    def has_revoke_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("intents.change_agenttoken")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        require(request, "intents.add_agenttoken")
        form = IssueForm(request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return page(request, "admin/issue_token.html", "Issue a token", form=form)
        if not (issued := form.issue(request)):
            self.message_user(
                request, "That form has issued its token, which cannot be shown again.", "error"
            )
            return redirect(request.path)
        token, secret = issued
        # No redirect: the secret would have to be kept somewhere until the next request.
        return page(request, "admin/new_token.html", "Copy the token now", token=token, secret=secret)

    @admin.action(description="Revoke, and end its sessions", permissions=["revoke"])
    def revoke(self, request: HttpRequest, queryset: Any) -> None:
        for token in (chosen := list(queryset)):
            tokens.revoke(token, who(request))
        self.message_user(request, f"Revoked {', '.join(map(str, chosen))}")
