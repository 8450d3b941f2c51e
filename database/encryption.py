"""Encrypts the secrets that the database holds, with a key that it does not hold."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

PREFIX = "fernet:"  # no authenticator's key or seed has a colon, so this tells them from encrypted ones


class WrongKey(Exception):
    """None of the keys that this process has can decrypt the text."""


def encrypt(text: str) -> str:
    return PREFIX + _cipher(settings.ENCRYPTION_KEY).encrypt(text.encode()).decode()


def decrypt(stored: str, keys: Iterable[str] | None = None) -> str:
    """With the current key or an old one, unless `keys` names others."""
    ciphers = MultiFernet(map(_cipher, known_keys() if keys is None else keys))
    try:
        return ciphers.decrypt(stored.removeprefix(PREFIX).encode()).decode()
    except InvalidToken:
        raise WrongKey from None


def is_encrypted(stored: str) -> bool:
    return stored.startswith(PREFIX)


def known_keys() -> list[str]:
    return [settings.ENCRYPTION_KEY, *settings.OLD_ENCRYPTION_KEYS]


@lru_cache(maxsize=16)
def _cipher(key: str) -> Fernet:
    """Derived, so that any long random text is a key, and the secret key can serve as one too."""
    derivation = HKDF(SHA256(), length=32, salt=None, info=b"sayso: stored secrets")
    return Fernet(urlsafe_b64encode(derivation.derive(key.encode(errors="surrogateescape"))))
