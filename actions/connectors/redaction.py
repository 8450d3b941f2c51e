"""Takes every credential out of text that came from a target. Call it before the text is cut or quoted.

It knows the spellings that software produces by accident. A target that means to leak can invent another.
"""

import json
import os
import re
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from html.entities import codepoint2name
from typing import Any

import re2

REDACTED = "[redacted]"
MIN_SECRET = 6  # a shorter word is no secret, and redacting it would ruin results
LONG_SECRET = 64
MAX_SPELLING = 16  # characters that one character of a secret is taken to fill, however it is escaped
# JSON escapes these by a letter. Base64 has a second alphabet for URLs, and a form has `+` for a space.
ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
ALTERNATIVES = {"+": "-", "/": "_", " ": "+"}
LINE_BREAK = r"(?:\r|\\+r|%0[dD])?(?:\n|\\+n|%0[aA])?"  # base64 is often wrapped
KEEP_REPLACED = 3600  # seconds for which a secret is still redacted after another has taken its place
MAX_REPLACED = 4  # for each source

_lock = threading.Lock()
_shared: dict[str, dict[str, float]] = {}  # by source: each value, the newest last, and when to forget it
# Not shared, so the cost does not grow with the number of people, and nobody's choice of a token can
# take words out of another's results.
_own: ContextVar[frozenset[str]] = ContextVar("own_secrets", default=frozenset())


def add_shared(source: str, secret: str) -> None:
    """The current value of a file or an OAuth client, which is then redacted everywhere in this process."""
    with _lock:
        until = time.monotonic() + KEEP_REPLACED
        old = [(each, min(end, until)) for each, end in _shared.get(source, {}).items() if each != secret]
        _shared[source] = {**dict(old[-MAX_REPLACED:]), secret: float("inf")}


def add_own(*secrets: str) -> None:
    """Redacted by this thread, and by the asynchronous tasks that it starts, until `forget_own`."""
    _own.set(_own.get().union(secrets))


def forget_own() -> None:
    _own.set(frozenset())


def redact(text: str, credential: str = "") -> str:
    """`credential` is one more, beside those that are known."""
    return _without(_secrets(credential), text)


def redact_start(text: str) -> str:
    """For text whose rest was never read. Its end may be half of a credential, so that goes too."""
    text = redact(text)
    return text[: max(0, len(text) - MAX_SPELLING * max(map(len, _secrets()), default=0))]


def redact_json(value: Any) -> Any:
    # One search of the whole spares most values a search of each of their parts.
    text, secrets = json.dumps(value, ensure_ascii=False), _secrets()
    return value if _without(secrets, text) == text else _redact_parts(value, secrets)


def _redact_parts(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {_redact_parts(key, secrets): _redact_parts(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_parts(item, secrets) for item in value]
    text = str(value)
    clean = _without(secrets, text) if len(text) >= MIN_SECRET else text
    return value if clean == text else clean


def _without(secrets: list[str], text: str) -> str:
    data = text.encode(errors="surrogatepass")
    for secret in secrets:
        data = data.replace(os.fsencode(secret), REDACTED.encode())  # far quicker, where there are many
        # The pattern for a token of kilobytes is slow to compile. Any spelling of it holds one of its end.
        if len(secret) <= LONG_SECRET or _pattern(secret[-LONG_SECRET:]).search(data):
            data = _pattern(secret).sub(REDACTED.encode(), data)
    return data.decode(errors="surrogatepass")


def _secrets(credential: str = "") -> list[str]:
    """Longest first, so that no secret breaks up one that holds it."""
    values = [os.environ[name] for name in os.environ if name.startswith("SAYSO_CREDENTIAL_")]
    now = time.monotonic()
    values += [each for source in _shared.copy().values() for each, end in source.items() if end > now]
    found = {part.strip() for value in (credential, *values, *_own.get()) for part in _parts(value.strip())}
    return sorted((secret for secret in found if len(secret) >= MIN_SECRET), key=len, reverse=True)


def _parts(credential: str) -> Iterator[str]:
    """Targets echo the whole header, its token alone, or the login inside a Basic token."""
    scheme, _, token = credential.partition(" ")
    yield from (credential, token)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = b64decode(token).decode()
            user, _, password = login.partition(":")
            yield from (login, password or user)  # some services take their key as the user


@lru_cache(maxsize=256)
def _pattern(secret: str) -> Any:
    """RE2, whose time is linear in the text, whatever a target sends."""
    spellings = ["".join(map(_character, secret))]
    spellings += [LINE_BREAK.join(map(_character, run)) for run in _base64_runs(os.fsencode(secret))]
    options = re2.Options()
    options.log_errors = False  # an error would quote the pattern
    options.max_mem = 64 * 2**20  # a ceiling, which only a key of several kilobytes comes near
    return re2.compile("|".join(spellings).encode(), options)


def _base64_runs(secret: bytes) -> Iterator[str]:
    """The characters that depend on the secret alone, for each place that it can have in a group of three."""
    for offset, mixed in enumerate((0, 2, 3)):
        padded = bytes(offset) + secret
        yield b64encode(padded).decode()[mixed : len(padded) * 4 // 3]


@lru_cache(maxsize=1024)
def _character(character: str) -> str:
    """As it is, or escaped for JSON, a URL or HTML. The first two may have been done several times over."""
    ways = []
    for each in (character, *ALTERNATIVES.get(character, "")):
        code, units = ord(each), each.encode("utf-16-be", "surrogatepass").hex()
        percents = "".join(f"%(?:25)*{byte:02x}" for byte in os.fsencode(each))
        escapes = "".join(rf"\\+u{unit}" for unit in re.findall("....", units))
        ways += [rf"\x{{{code:x}}}", f"(?i:{percents}|{escapes}|&#0*{code};|&#x0*{code:x};)"]
        if each in ESCAPES:
            ways.append(rf"\\+{ESCAPES[each]}")
        elif not each.isalnum():
            ways.append(rf"\\+\x{{{code:x}}}")
        if code in codepoint2name:
            ways.append(f"&{codepoint2name[code]};")
    return f"(?:{'|'.join(ways)})"
