"""The systems that Sayso can act on."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from django.apps import apps
from django.core.exceptions import NON_FIELD_ERRORS
from django.core.validators import RegexValidator
from django.db import models

from intents import connection_types
from intents.engine.context import check_word
from intents.engine.definitions import CREDENTIAL, PER_ACTOR, ConnectionDefinition, EntryFields

from .connector_keys import connector_of, copy_changes, keys_not_taken, values_of
from .credential_keys import check_headers, check_oauth
from .fields import LinesField, Named, SecondsField, blame


class Connection(Named):
    # Whoever sets these runs code on the worker, so it takes a shell there, and not just an admin's login.
    FILE_ONLY = ("command", "env", "directory")

    type = models.CharField(max_length=connection_types.MAX_TYPE_LENGTH, choices=connection_types.choices)
    url = models.CharField(
        "URL",
        max_length=2000,
        blank=True,
        help_text="A base URL, an MCP endpoint, any git remote, or a database as postgresql://user@host/name "
        "or sqlite:////path/file.",
    )
    branch = models.CharField(max_length=200, blank=True, help_text="For git. Left empty, it is main.")
    new_branches = models.CharField(
        max_length=100,
        blank=True,
        help_text="For git. With a prefix such as sayso/, each patch goes to a new branch under it.",
    )
    timeout = SecondsField(default=30, help_text="For one attempt, from start to finish.")
    credential = models.CharField(
        max_length=200,
        blank=True,
        validators=[
            RegexValidator(
                rf"{CREDENTIAL.pattern}|^{PER_ACTOR}\Z",
                "Give the name of a SAYSO_CREDENTIAL_* environment variable, not the secret itself. "
                f"For each actor's own token, write {PER_ACTOR}.",
            )
        ],
        help_text="The SAYSO_CREDENTIAL_* variable that holds the Authorization header or the database's "
        f"password, or {PER_ACTOR} for each actor's own token.",
    )
    headers = models.JSONField(
        default=dict,
        blank=True,
        help_text='Sent with every request, such as {"X-Api-Key": "SAYSO_CREDENTIAL_MAIL"}.',
    )
    oauth = models.JSONField(
        "OAuth",
        default=dict,
        blank=True,
        help_text='Client credentials, in the place of a credential: {"token_url": "https://…", '
        '"client_id": "…", "client_secret": "SAYSO_CREDENTIAL_CRM", "scope": "…"}.',
    )
    labels = LinesField(
        default=list, blank=True, help_text="Every operation on it sets these on its session."
    )
    stateless = models.BooleanField(
        default=False,
        db_default=False,
        help_text="The MCP server keeps nothing between calls, so all sessions may share one connection.",
    )
    functions = LinesField(
        default=list,
        blank=True,
        help_text="For sql. Functions that a statement may call, beside the harmless built-in ones.",
    )
    command = models.JSONField(default=list, blank=True, editable=False)
    env = models.JSONField(default=dict, blank=True, editable=False)
    directory = models.CharField(max_length=2000, blank=True, editable=False)

    def as_definition(self) -> ConnectionDefinition:
        return ConnectionDefinition.from_entry(values_of(self, ConnectionDefinition))

    def own_operations(self) -> Sequence[EntryFields]:
        connector = connection_types.installed().get(self.type)
        return connector.operations_of(self.as_definition()) if connector else ()

    def resolve_paths(self, folder: Path) -> None:
        """For a connection from a configuration file in `folder`, before it is checked."""
        if connector := connection_types.installed().get(self.type):
            given = self.as_definition()
            copy_changes(self, given, connector.resolve_paths(given, folder))

    def clean(self) -> None:
        if not self.type:  # the field's own validation reports this
            return
        with blame("type"):
            connector = connector_of(self.type)
        with blame(NON_FIELD_ERRORS):  # a form has no field for these to be shown beside
            self._check_command()
        for key, takers in keys_not_taken(self, connector, "connection_keys"):
            with blame(NON_FIELD_ERRORS if key in self.FILE_ONLY else key):
                verb = "can be" if getattr(self, key) is True else "has a"
                raise ValueError(f"only {takers} {verb} {key}")
        with blame("labels"):
            for label in self.labels:
                check_word(label)
        with blame("url"):
            parts = urlsplit(self.url)
            if parts.password or (parts.username and parts.scheme.startswith("http")):
                raise ValueError("it holds a login; put that in a SAYSO_CREDENTIAL_* variable instead")
        self._check_credentials()
        given = self.as_definition()
        copy_changes(self, given, connector.clean_connection(given))
        with blame("type"):
            names = [entry["name"] for entry in (*connector.builtin_operations, *self.own_operations())]
            if taken := apps.get_model("intents", "Operation").objects.filter(name__in=names).first():
                raise ValueError(
                    f"{self.type} brings {' and '.join(names)}, but one of those names is taken. "
                    f"Rename or delete the operation {taken} first"
                )
            if self.pk and Connection.objects.filter(pk=self.pk).exclude(type=self.type).exists():
                raise ValueError("the type cannot change; make a connection with another name")

    def _check_credentials(self) -> None:
        with blame("headers"):
            check_headers(self.headers)
        with blame("oauth"):
            check_oauth(self.oauth)
            if self.oauth and self.credential:
                raise ValueError("it gives the Authorization header, so leave `credential` out")
        sent = {"headers": self.headers, "oauth": self.oauth, "credential": self.credential == PER_ACTOR}
        for key, is_set in sent.items():
            if is_set and (self.url or self.command) and not self.url.lower().startswith(("http:", "https:")):
                with blame(key):
                    raise ValueError("it can be sent only to an http:// or https:// URL")

    def _check_command(self) -> None:
        words, env = self.command, self.env
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise ValueError("command must be a list of texts, such as [mcp-server-git, -r, /srv/app]")
        if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
            raise ValueError("env must map names to texts (put a number in quotes)")
        for name, value in env.items():
            if not name.isidentifier():
                raise ValueError(f"in env, {name!r} is not the name of a variable")
            if "SAYSO_" in value and not CREDENTIAL.match(value):
                raise ValueError(
                    f"in env, {name} can take a SAYSO_CREDENTIAL_* variable only by its bare name"
                )
        if not words and (env or self.directory):
            raise ValueError("env and directory need a command")
