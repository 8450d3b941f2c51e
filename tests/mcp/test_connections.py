import pytest
from django.contrib.auth.models import User
from django.forms import modelform_factory
from django.test import Client

from intents.models import Connection
from sayso.config.export import export
from sayso.config.files import ConfigError


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "give a url, or in a file a command"),
        ({"url": "file:///server"}, "http:// or https://"),
        ({"command": "server --flag"}, "must be a list"),
        ({"command": ["server"], "url": "http://127.0.0.1"}, "has no url"),
        ({"command": ["server"], "type": "git"}, "only an mcp connection"),
        ({"command": ["server"], "env": {"PORT": 80}}, "in quotes"),
        ({"command": ["server"], "env": {"KEY": "SAYSO_SECRET_KEY"}}, "bare name"),
        ({"command": ["server"], "env": {"KEY": "${SAYSO_CREDENTIAL_SHOP}"}}, "bare name"),
        ({"url": "http://127.0.0.1", "env": {"A": "b"}}, "need a command"),
    ],
)
def test_a_connection_that_cannot_work_is_refused_with_the_cause(connect, fields, cause):
    with pytest.raises(ConfigError, match=cause):
        connect(**fields)


def test_a_command_runs_beside_its_file_and_survives_export(connect, bare_gateway, tmp_path):
    connect(command=["server", "-v", "-v"], env={"A": "b"})
    assert Connection.objects.values_list("command", "directory").get() == (
        ["server", "-v", "-v"],
        str(tmp_path),
    )
    assert bare_gateway.apply(export()).changes == []


def test_no_form_can_have_a_field_that_runs_code():
    form = modelform_factory(Connection, fields="__all__")
    assert not form.base_fields.keys() & {"command", "env", "directory"}


def test_an_admin_can_neither_set_nor_change_a_command(connect, bare_gateway):
    connect(command=["server"], env={"A": "b"})
    row, admin = Connection.objects.get(), Client()
    admin.force_login(User.objects.create_superuser("root"))
    sent = {"type": "mcp", "timeout": "9s", "command": '["other"]', "env": '{"A": "c"}', "directory": "/"}
    pages, before = "/admin/intents/connection", (row.command, row.env, row.directory)
    seen = admin.get(f"{pages}/{row.pk}/change/").context["adminform"].form["seen"].value()
    assert admin.post(f"{pages}/{row.pk}/change/", {**sent, "name": "up", "seen": seen}).status_code == 302
    assert "in a file a command" in admin.post(f"{pages}/add/", {**sent, "name": "new"}).text
    assert Connection.objects.values_list("command", "env", "directory", "timeout").get() == (*before, 9)
