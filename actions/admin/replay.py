"""Shows, before a policy is saved, which past verdicts it would have changed."""

from heapq import nlargest
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from actions.analysis.replay import ProposedPolicies, Replay
from intents.admin.policies import PolicyAdmin
from intents.engine import policy as engine
from intents.models import Policy

NEWEST = 2000
SHOWN = 100


def replay_context(request: HttpRequest, proposed: engine.Policy) -> dict[str, Any]:
    """Runs a replay, and returns what `admin/replay.html` needs."""
    replay = Replay(ProposedPolicies([proposed]))
    actions = replay.proposed.actions()
    left_out = actions.order_by("-pk").values_list("pk", flat=True)[NEWEST : NEWEST + 1].first()
    changes = filter(None, replay.run(actions.filter(pk__gt=left_out or 0)))
    shown = nlargest(SHOWN, changes, key=lambda change: change.urgency)
    return {
        "replay": replay,
        "newest": f"{NEWEST:,}" if left_out else "",
        "changes": shown if request.user.has_perm("actions.view_action") else [],
        "changed": replay.moves.total() + replay.inherited,
    }


admin.site.unregister(Policy)


@admin.register(Policy)
class PolicyAdminWithReplay(PolicyAdmin):
    """Answers the button "Replay without saving". `intents` cannot, since it knows nothing of actions."""

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **kwargs)
        # The form's transaction has ended by now. On SQLite, a replay inside it would hold up every agent.
        if isinstance(response, TemplateResponse) and response.context_data:
            shown = response.context_data.get("adminform")  # a popup that has been saved shows none
            if shown and shown.form.wants_replay:
                response.context_data |= replay_context(request, shown.form.proposed_policy())
        return response
