"""The page on which people store their own tokens for connections. No token is ever put on it."""

from pathlib import PurePath
from typing import Any, cast
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_http_methods

from actions import actor_tokens
from actions.connectors.redaction import MIN_SECRET
from actions.models import ActorToken
from intents.engine.definitions import PER_ACTOR, ConnectionDefinition
from intents.models import Connection

MAX_TOKEN = 4096
CHANGED = "Nothing was stored: that connection has been changed. Check where it leads now, and try again."


class TokenForm(forms.Form):
    token = forms.CharField(
        max_length=MAX_TOKEN,
        error_messages={
            "required": "A token is required.",
            "max_length": f"A token has at most {MAX_TOKEN:,} characters.",
        },
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    login = forms.RegexField(
        r"^[^:\x00-\x1f]*\Z",
        label="User name (optional)",
        required=False,
        strip=True,
        max_length=200,
        help_text="Only for a system that wants one with the token, for Basic authentication.",
        error_messages={"invalid": "A user name cannot have a colon or a control character."},
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
    )

    def __init__(self, connection: ConnectionDefinition, data: Any = None) -> None:
        super().__init__(data, auto_id=f"{connection.name}-%s")
        # With `maxlength`, a browser would cut a longer token short without a word.
        del self.fields["token"].widget.attrs["maxlength"]
        if connection.credential != PER_ACTOR:
            del self.fields["login"]

    def clean_token(self) -> str:
        token: str = self.cleaned_data["token"].removeprefix("\ufeff")
        if not (token.isascii() and token.isprintable()):
            raise forms.ValidationError("A token is one line of ASCII text. Copy it again.")
        if len(token.rpartition(" ")[2]) < MIN_SECRET:
            raise forms.ValidationError(f"A token has at least {MIN_SECRET} characters.")
        return token


@sensitive_post_parameters()
@sensitive_variables()
@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    person, name = cast(User, request.user), request.POST.get("connection", "").replace("\0", "")
    stored = ActorToken.objects.filter(person=person).select_related("person", "connection")
    if "remove" in request.POST:
        for row in stored.filter(connection__name=name):
            actor_tokens.remove(row, f"user:{person}")
            messages.success(
                request, f"Your token for {name} is removed. It still works there until revoked."
            )
    elif request.method == "POST":
        _store(request, person, name)
    if request.method == "POST":  # after an error too, or Back would ask to send the token again
        return redirect("own_tokens")
    rows = {row.connection.name: row for row in stored}
    connections = [each.as_definition() for each in Connection.objects.order_by("name")]
    entries = [
        _entry(each, rows.get(each.name)) for each in connections if each.per_actor or each.name in rows
    ]
    return render(request, "account/own_tokens.html", {"entries": entries})


@transaction.atomic
def _store(request: HttpRequest, person: User, name: str) -> None:
    row = Connection.objects.select_for_update(no_key=True).filter(name=name).first()
    connection = row.as_definition() if row else ConnectionDefinition()
    as_shown = request.POST.get("destination") == actor_tokens.destination_of(connection)
    if not (row and connection.per_actor and as_shown):
        messages.error(request, CHANGED)
    elif (form := TokenForm(connection, request.POST)).is_valid():
        actor_tokens.store(person, row, **form.cleaned_data)
        messages.success(request, f"Your token for {name} is stored. Your agent can try again now.")
    else:
        faults = " ".join(str(fault) for field in form for fault in field.errors)
        messages.error(request, f"Nothing was stored for {name}. {faults}")


def _entry(connection: ConnectionDefinition, row: ActorToken | None) -> dict[str, Any]:
    found = actor_tokens.opened(row, connection) if row else None
    url = urlsplit(connection.url)  # its path is left out, since some services put a secret there
    return {
        "name": connection.name,
        "place": PurePath(connection.command[0]).name
        if connection.command
        else f"{url.scheme}://{url.netloc}",
        "is_program": bool(connection.command),
        "destination": actor_tokens.destination_of(connection),
        "stored_at": row and row.stored_at,
        "fault": found if isinstance(found, str) else "",
        "form": TokenForm(connection) if connection.per_actor else None,
    }
