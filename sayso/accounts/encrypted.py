"""Keeps the secrets in the database encrypted with the current key: authenticators and actors' tokens."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db import connection, transaction

from actions.models import ActorToken
from audit.kinds import Kind
from audit.record import record
from database import encryption

SECRET_KEYS = ("secret", "seed")  # in an authenticator's `data`: an app's key, and that of recovery codes
CURE = (
    "Make sure that this shell has the server's keys. "
    "Put the key that they were encrypted with in SAYSO_OLD_ENCRYPTION_KEYS. If it is lost, run "
    "`sayso invite NAME --reset-totp` for each authenticator app, and `sayso rotate-key --drop-lost-tokens`."
)


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return _plain(encrypted_text, encryption.known_keys())


@dataclass
class Census:
    current: int = 0
    outdated: int = 0  # not encrypted, or with an old key
    lost_apps: set[str] = field(default_factory=set)  # whose
    lost_tokens: list[ActorToken] = field(default_factory=list)

    @property
    def losses(self) -> str:
        lost = {
            "authenticator apps": self.lost_apps,
            "tokens": {row.person.username for row in self.lost_tokens},
        }
        said = " and ".join(f"the {what} of {_some(names)}" for what, names in lost.items() if names)
        return said and f"No key that is set here decrypts {said}. {CURE}"


def census(more_keys: Sequence[str] = (), renew: bool = False) -> Census:
    """With `renew`, what it counts as outdated is encrypted with the current key. Sayso may be running."""
    found, keys = Census(), [*encryption.known_keys(), *more_keys]
    for row, stored in _secrets():
        try:
            encryption.decrypt(stored, [settings.ENCRYPTION_KEY])
            found.current += 1
        except encryption.WrongKey:
            try:
                plain = _plain(stored, keys)
            except encryption.WrongKey:
                if isinstance(row, ActorToken):
                    found.lost_tokens.append(row)
                else:
                    found.lost_apps.add(row.user.username)
                continue
            found.outdated += 1
            if renew:
                _replace(row, stored, encryption.encrypt(plain))
    return found


def rotate(who: str, more_keys: Sequence[str] = ()) -> Census:
    _overwrite_what_is_deleted()
    found = census(more_keys, renew=True)
    if found.outdated:
        record(Kind.SECRETS_ENCRYPTED, who, "secrets", count=found.outdated)
    return found


def encrypt_plain_authenticators() -> None:
    """Those that an earlier version stored. It names only columns that migrations can count on."""
    rows = Authenticator.objects.only("data")
    plain = [(row, text) for row in rows for text in _texts(row) if not encryption.is_encrypted(text)]
    if plain:
        _overwrite_what_is_deleted()
    for row, text in plain:
        _replace(row, text, encryption.encrypt(text))


def decrypt_authenticators() -> None:
    """For going back to a version that cannot."""
    for row in Authenticator.objects.only("data"):
        for text in _texts(row):
            with suppress(encryption.WrongKey):
                _replace(row, text, _plain(text, encryption.known_keys()))


def _plain(stored: str, keys: Sequence[str]) -> str:
    return encryption.decrypt(stored, keys) if encryption.is_encrypted(stored) else stored


def _secrets() -> Iterator[tuple[Any, str]]:
    for row in Authenticator.objects.select_related("user"):
        yield from ((row, text) for text in _texts(row))
    yield from ((row, row.encrypted) for row in ActorToken.objects.select_related("person", "connection"))


def _texts(authenticator: Any) -> list[str]:
    return [authenticator.data[key] for key in SECRET_KEYS if key in authenticator.data]


@transaction.atomic
def _replace(row: Any, old: str, new: str) -> None:
    """Only the secret, and only if it is still there: a recovery code that was used meanwhile stays used."""
    if isinstance(row, ActorToken):
        ActorToken.objects.filter(pk=row.pk, encrypted=old).update(encrypted=new)
        return
    same = Authenticator.objects.filter(pk=row.pk)
    for data in list(same.select_for_update().values_list("data", flat=True)):
        same.update(data={key: new if value == old else value for key, value in data.items()})


def _overwrite_what_is_deleted() -> None:
    """Or SQLite may leave the old text in a free part of its file, and so in backups."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete = ON")


def _some(names: set[str], most: int = 10) -> str:
    return ", ".join(sorted(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
