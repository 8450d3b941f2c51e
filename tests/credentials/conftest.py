import json
import os
from pathlib import Path
from uuid import uuid4

import pytest
from django.contrib.auth.models import User

from actions import actor_tokens
from intents.models import Connection
from tests.credentials.oauth_server import OAuthServer


@pytest.fixture
def mount(tmp_path):
    """Sets what SAYSO_CREDENTIAL_MOUNTED holds, by swapping a symbolic link as Kubernetes does."""
    link = Path(os.environ["SAYSO_CREDENTIAL_MOUNTED_FILE"])

    def mount(content):
        version, draft = tmp_path / uuid4().hex, link.with_suffix(".new")
        version.write_bytes(content if isinstance(content, bytes) else content.encode())
        draft.symlink_to(version)
        draft.replace(link)

    yield mount
    link.unlink(missing_ok=True)


@pytest.fixture
def issuer(mount):
    mount(OAuthServer.SECRET)
    server = OAuthServer()
    yield server
    server.target.close()


@pytest.fixture
def shop_with(gateway, shop):
    """Redefines the company's connection `shop`, and lets ben use it too."""

    def shop_with(**fields):
        connection = {"name": "shop", "type": "http", "url": shop.url, **fields}
        permission = {"name": "too", "user": "ben", "operations": ["get_item"], "resources": ["items/*"]}
        gateway.apply(json.dumps({"connections": [connection], "permissions": [permission]}))

    return shop_with


@pytest.fixture
def store(database):
    def store(name, token, connection="shop", login=""):
        person = User.objects.get(username=name)
        actor_tokens.store(person, Connection.objects.get(name=connection), token, login)

    return store
