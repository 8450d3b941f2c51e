from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from intents.models import Connection, Operation

from .entry import EntryAdmin, EntryForm

SCHEMA = '{"properties": {"amount": {"type": "number"}}, "required": ["amount"]}'


@admin.register(Connection)
class ConnectionAdmin(EntryAdmin):
    list_display = ["name", "type", "url", "credential"]

    def get_readonly_fields(self, request: HttpRequest, obj: Connection | None = None) -> tuple[str, ...]:
        return Connection.FILE_ONLY if obj and obj.command else ()


class OperationForm(EntryForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if arguments := self.fields.get("arguments"):
            arguments.help_text = f"A JSON Schema, such as <code>{SCHEMA}</code>."
            arguments.widget.attrs["rows"] = 10


@admin.register(Operation)
class OperationAdmin(EntryAdmin):
    form = OperationForm
    list_display = ["name", "effect", "connection", "description"]
    list_filter = ["effect", "connection"]
    list_select_related = ["connection"]
    search_fields = ["name", "description"]
    sections = {
        "What it takes and touches": ("arguments", "resource", "side_effect", "revisioned"),
        "Who runs it": ("connection", "idempotent"),
        "With an HTTP connection": ("request", "encoding", "headers", "succeeded_when"),
    }
    rare = {
        "With an MCP connection": ("tool",),
        "What it tells later rules": ("labels", "spends", "trusts"),
    }
