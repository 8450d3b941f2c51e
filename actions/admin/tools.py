"""Connections and operations. They stand here because a change to one stops the actions that wait."""

from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import format_html

from actions.connectors.tools import takes_documents
from actions.models import Action
from actions.review.obstacles import still_as_defined
from actions.states import UNSTARTED, State
from audit.canonical import canonical
from intents import entries, loosening, redefining
from intents.admin.config_forms import ConfigAdmin, ConfigForm
from intents.engine.policy import EVERY
from intents.models import Adjustment, Connection, Operation, Permission

from .facts_input import FactsInput

NAMED = 10
SCHEMA = '{"properties": {"amount": {"type": "number"}}, "required": ["amount"]}'


class DefinitionAdmin(ConfigAdmin):
    """An approval covers the whole of both definitions, so any edit voids it."""

    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        changed = form.before and canonical(form.before) != canonical(entries.entry_of(form.instance))
        return self._stopped(request, form.instance) if changed else []

    def consequences_of_deleting(self, request: HttpRequest, row: Any) -> list[str]:
        return self._stopped(request, row)

    def _stopped(self, request: HttpRequest, row: Connection | Operation) -> list[str]:
        using = Q(operation=row.name) if isinstance(row, Operation) else Q(connection=row.name)
        unstarted = Action.objects.filter(using, state__in=UNSTARTED).order_by("pk")
        actions = list(unstarted.only("action_id", "operation", "connection", "state"))
        live, lines = still_as_defined(actions), []
        for kind, carded in (("waiting card", True), ("queued action", False)):
            ids = [a.action_id for a in actions if a.pk in live and (a.state == State.VALIDATED) == carded]
            if not ids:
                continue
            count = f"{len(ids):,} {kind}{'s' * (len(ids) > 1)}"
            line = f"{count} of {row} can no longer run, and must be asked for again"
            if request.user.has_perm("actions.view_action"):
                line += f": {', '.join(ids[:NAMED])}{', …' * (len(ids) > NAMED)}"
            lines.append(line)
        return lines


@admin.register(Connection)
class ConnectionAdmin(DefinitionAdmin):
    list_display = ["name", "type", "url", "credential"]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        row = kwargs.get("obj")
        context["takes_documents"] = bool(row and takes_documents(row.type))
        return super().render_change_form(request, context, *args, **kwargs)

    def get_readonly_fields(self, request: HttpRequest, obj: Connection | None = None) -> tuple[str, ...]:
        return Connection.FILE_ONLY if obj and obj.command else ()

    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        edited, before = form.instance, form.before or {}
        lost = redefining.lost_labels(edited.name, before.get("labels", ()), edited.labels)
        allowed = [
            f"Statements on {edited} may call {name}, and Sayso may not see all that it reads or does"
            for name in sorted({*edited.functions} - {*before.get("functions", ())})
        ]
        return [*lost, *allowed, *super().consequences_of_saving(request, form)]


class OperationForm(ConfigForm):
    facts = FactsInput(
        required=False,
        help_text="What Sayso reads from a target before it judges a call, in YAML as in a file. "
        "Save, and then try a look-up.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if arguments := self.fields.get("arguments"):
            arguments.help_text = f"A JSON Schema, such as <code>{SCHEMA}</code>."
            arguments.widget.attrs["rows"] = 10
        # An export would leave an edit of these out, and the next `sayso apply` would undo it.
        adjustment = Adjustment.objects.filter(name=self.instance.name).first() if self.before else None
        for key in self.fields.keys() & adjustment.changes if adjustment else ():
            field = self.fields[key]
            field.disabled = True
            field.help_text = format_html("The adjustment {} sets this. Change it in its file.", adjustment)
            self.initial[key] = field.prepare_value(self.initial[key])  # which is cleaned as if it were typed


@admin.register(Operation)
class OperationAdmin(DefinitionAdmin):
    form = OperationForm
    list_display = ["name", "effect", "connection", "description"]
    list_filter = ["effect", "connection"]
    list_select_related = ["connection"]
    search_fields = ["name", "description"]
    sections = {
        "What it takes and touches": ("arguments", "resource", "side_effect", "revisioned"),
        "Who runs it": ("connection", "idempotent"),
        "With an HTTP connection": ("request", "encoding", "send", "headers", "succeeded_when"),
    }
    rare = {
        "What Sayso looks up, and links to": ("facts", "link"),
        "What the agent does not choose or see": ("fixed", "result"),
        "With an MCP connection": ("tool",),
        "What it tells later rules": ("labels", "spends", "trusts"),
    }

    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        edited = form.instance
        if not form.editing:
            return list(redefining.by_adding(edited))
        loosened = redefining.by_editing(Operation.objects.get(pk=edited.pk), edited)
        return [*loosened, *super().consequences_of_saving(request, form)]

    def consequences_of_deleting(self, request: HttpRequest, row: Operation) -> list[str]:
        users = [
            f"{'guardrail' if policy.guardrail else 'intent'} {policy.name}"
            for policy in loosening.policies_in_force()
            if set(policy.keys_for(row.name, row.tags)) - {EVERY}
        ]
        users += [f"permission {each}" for each in Permission.objects.all() if row.name in each.operations]
        lines = [f"The {user} covers {row}, which no agent could call any more" for user in users]
        return [*lines, *super().consequences_of_deleting(request, row)]
