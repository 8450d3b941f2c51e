"""Checks the keys that say how a connection signs in. No message here repeats a value: it may be a secret."""

import re
from urllib.parse import urlsplit

from intents.engine.definitions import CREDENTIAL, PER_ACTOR

# Sayso, or the protocol, sets these.
RESERVED_HEADERS = re.compile(
    "host|content-(length|type|encoding)|transfer-encoding|connection|idempotency-key|if-match|mcp-.*", re.I
)
SECRET_HEADER = re.compile(
    r"(api|access|auth|app|application|private|subscription)[-_]?key$|(token|auth|authorization|cookie)$"
    r"|secret|passw",
    re.I,
)
OAUTH_REQUIRED = ("token_url", "client_id", "client_secret")
OAUTH_OPTIONAL = ("scope", "audience", "resource", "auth_method")
AUTH_METHODS = ("client_secret_basic", "client_secret_post")


def check_headers(headers: object) -> None:
    if not isinstance(headers, dict):
        raise ValueError("it must map header names to values")
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", str(name)):
            raise ValueError("a header's name can have only letters, digits, - and _")
        if name.lower() == "authorization":
            raise ValueError("give the Authorization header as `credential`")
        if RESERVED_HEADERS.fullmatch(name):
            raise ValueError(f"Sayso sets {name} itself")
        if not isinstance(value, str) or not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
            raise ValueError(f"the value of {name} must be one line of ASCII text (put a number in quotes)")
        if value != PER_ACTOR and not CREDENTIAL.match(value):
            _check_plain_text(name, value)
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("two of the names differ only in case")


def _check_plain_text(name: str, value: str) -> None:
    if "SAYSO_" in value.upper() or PER_ACTOR in value.lower().replace("_", "-"):
        raise ValueError(
            f"{name} can take a SAYSO_CREDENTIAL_* variable or {PER_ACTOR} only by its bare name"
        )
    if SECRET_HEADER.search(name) or value.lower().startswith(("bearer ", "basic ")):
        raise ValueError(
            f"{name} looks like a secret, which would be stored and exported as it is; "
            "put it in a SAYSO_CREDENTIAL_* variable and give that name here"
        )


def check_oauth(oauth: object) -> None:
    if not isinstance(oauth, dict) or not all(isinstance(each, str) and each for each in oauth.values()):
        raise ValueError("it must map keys to texts (put a number in quotes, and spaces between scopes)")
    if not oauth:
        return
    if unknown := oauth.keys() - {*OAUTH_REQUIRED, *OAUTH_OPTIONAL}:
        raise ValueError(f"it takes {', '.join(OAUTH_REQUIRED + OAUTH_OPTIONAL)}, but not {min(unknown)}")
    if missing := [key for key in OAUTH_REQUIRED if key not in oauth]:
        raise ValueError(f"it needs {' and '.join(missing)}")
    if not CREDENTIAL.match(oauth["client_secret"]):
        raise ValueError("client_secret is the name of a SAYSO_CREDENTIAL_* variable, not the secret itself")
    if named := [key for key, value in oauth.items() if key != "client_secret" and "SAYSO_" in value]:
        raise ValueError(f"{named[0]} is sent as it is written; only client_secret names a variable")
    if oauth.get("auth_method", AUTH_METHODS[0]) not in AUTH_METHODS:
        raise ValueError(f"auth_method must be {' or '.join(AUTH_METHODS)}")
    url = urlsplit(oauth["token_url"])
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or "@" in url.netloc:
        raise ValueError("token_url must be an http:// or https:// URL with no login in it")
