"""Encrypts the keys of authenticator apps and the seeds of recovery codes."""

from typing import Any

from django.db import migrations

from sayso import keys
from sayso.accounts import encrypted


def encrypt(apps: Any, editor: Any) -> None:
    # A shell that was given no key may have made one up, which no backup has. `sayso serve` does it then.
    if keys.are_given():
        encrypted.encrypt_plain_authenticators()


def decrypt(apps: Any, editor: Any) -> None:
    encrypted.decrypt_authenticators()


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_origins"),
        ("mfa", "0003_authenticator_type_uniq"),
    ]
    operations = [migrations.RunPython(encrypt, decrypt)]
