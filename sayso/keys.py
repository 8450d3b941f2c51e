"""Finds the keys for stored secrets. None of them is ever in the database."""

import hmac
import os
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

MIN_LENGTH = 32
NAME_PREFIX = "key:"


def encryption_keys(secret_key: str, data_folder: Path) -> tuple[str, list[str]]:
    """The key to encrypt with, and the others that may decrypt."""
    own = _setting("SAYSO_ENCRYPTION_KEY")
    if own and (len(own) < MIN_LENGTH or len(own.split()) > 1):
        raise ImproperlyConfigured(
            f"SAYSO_ENCRYPTION_KEY must be one word of at least {MIN_LENGTH} random characters. "
            "Make one with `openssl rand -hex 32`."
        )
    old = _setting("SAYSO_OLD_ENCRYPTION_KEYS")
    # As a whole too, since a former secret key may have spaces in it.
    others = [*old.split(), old, secret_key, *key_in(data_folder)]
    return own or secret_key, [key for key in dict.fromkeys(others) if key]


def are_given() -> bool:
    """Whether the operator set the key, as opposed to this process having found or made one."""
    names = ("SAYSO_SECRET_KEY", "SAYSO_ENCRYPTION_KEY", "SAYSO_ENCRYPTION_KEY_FILE")
    return any(map(os.environ.get, names))


def name_of(key: str) -> str:
    """Lets two processes find out whether they have the same key."""
    return NAME_PREFIX + hmac.digest(os.fsencode(key), b"sayso: name of a key", "sha256").hex()[:16]


def key_in(data_folder: Path) -> list[str]:
    """The secret key that was made there, if one was. It served until SAYSO_SECRET_KEY was set."""
    with suppress(OSError, UnicodeError):
        return (data_folder / "secret-key").read_text().split()
    return []


def _setting(name: str) -> str:
    value, path = os.environ.get(name, "").strip(), os.environ.get(f"{name}_FILE", "").strip()
    if value or not path:
        return value
    try:
        value = Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        fault = getattr(error, "strerror", "it is not UTF-8 text")
        raise ImproperlyConfigured(f"The file that {name}_FILE names cannot be read: {fault}.") from None
    if not value:
        raise ImproperlyConfigured(f"The file that {name}_FILE names is empty.")
    return value
