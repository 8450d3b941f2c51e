from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from audit.admin import RecordAdmin, who
from intents import sessions
from intents.models import Session


@admin.register(Session)
class SessionAdmin(RecordAdmin):
    list_display = ["__str__", "version", "mode", "state", "submitted", "created_at", "expires_at"]
    list_filter = ["state", "observed"]
    list_select_related = ["actor", "version"]
    search_fields = ["agent", "actor__username", "version__name"]
    ordering = ["-created_at"]
    concealed = ("salt",)
    json_fields = ("params_text",)
    actions = ["end"]

    def is_live(self, record: Session) -> bool:
        return record.state in Session.LIVE

    def has_end_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("intents.change_session")

    @admin.action(description="End, and cancel what has not started", permissions=["end"])
    def end(self, request: HttpRequest, queryset: Any) -> None:
        for session in (live := list(queryset.filter(state__in=Session.LIVE))):
            sessions.end(session, who(request), f"{request.user} ended the session.")
        self.message_user(request, f"Ended {len(live)} session{'s' * (len(live) != 1)}.")
