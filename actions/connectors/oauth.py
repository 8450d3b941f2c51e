"""Access tokens by OAuth 2's client credentials grant. Each process fetches and keeps its own, in memory."""

import asyncio
import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from intents.engine.reasons import quoted

from . import credentials, redaction
from .credentials import Unavailable
from .network import tls

FETCH_TIMEOUT = 10  # seconds, which is within the grace that a lease has beyond its connection's timeout
ASSUMED_LIFETIME = 300  # if the server does not say
RENEW_BEFORE = 60  # seconds before a token expires, or half of its lifetime if that is less
PAUSE_AFTER_FAILURE = 0.4  # so that the calls that waited for a fetch share its failure too


@dataclass
class _Client:
    lock: threading.Lock = field(default_factory=threading.Lock)  # held while fetching
    secret: str = field(default="", repr=False)  # that the token was fetched with
    header: str = field(default="", repr=False)
    fault: str = ""
    renew_at: float = 0
    expires_at: float = 0


_clients: dict[tuple[tuple[str, str], ...], _Client] = {}


def authorization(oauth: Mapping[str, str], rejected: str = "") -> str:
    """An Authorization header. `rejected` is one that the target has turned down. May raise Unavailable."""
    secret = credentials.value_of(oauth["client_secret"])
    client = _clients.setdefault(tuple(sorted(oauth.items())), _Client())
    with client.lock:
        if secret != client.secret or (rejected and rejected == client.header):
            client.secret, client.header, client.renew_at, client.expires_at = secret, "", 0, 0
        if time.monotonic() >= client.renew_at:
            _renew(client, oauth)
        if client.fault and time.monotonic() >= client.expires_at:  # until then, the old token serves
            raise Unavailable(client.fault)
        return client.header


def _renew(client: _Client, oauth: Mapping[str, str]) -> None:
    began = time.monotonic()
    try:
        token, lifetime = _fetch(oauth, client.secret)
    except Unavailable as error:
        client.fault = f"Nothing was sent, as Sayso got no OAuth token: {error}."
        client.renew_at = time.monotonic() + PAUSE_AFTER_FAILURE
        return
    client.header, client.fault = f"Bearer {token}", ""
    client.expires_at = began + lifetime
    client.renew_at = client.expires_at - min(RENEW_BEFORE, lifetime / 2)
    redaction.add_shared(repr(sorted(oauth.items())), client.header)


def _fetch(oauth: Mapping[str, str], secret: str) -> tuple[str, float]:
    # Slow to load, and most processes never need them. Newer versions of Authlib send with httpx2.
    import httpx2
    from authlib.common.errors import AuthlibBaseError

    try:
        reply = asyncio.run(_ask(oauth, secret))
        token, lifetime = reply["access_token"], float(reply.get("expires_in") or ASSUMED_LIFETIME)
    except AuthlibBaseError as error:
        said = redaction.redact(f"{error.error}: {error.description or ''}").rstrip(": ")
        raise Unavailable(f"the token endpoint answered {quoted(said)}") from None
    except (httpx.HTTPStatusError, httpx2.HTTPStatusError) as error:
        fault = f"the token endpoint answered with status {error.response.status_code}"
        cure = ", and Sayso follows no redirect. An admin must correct token_url" * error.response.is_redirect
        raise Unavailable(fault + cure) from None
    except (httpx.HTTPError, httpx.InvalidURL, httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise Unavailable(f"the token endpoint could not be reached ({type(error).__name__})") from None
    except UnicodeEncodeError:
        raise Unavailable(
            "the client's id or secret has a character that cannot be sent. A header takes only Latin-1, "
            "and `auth_method: client_secret_post` takes any UTF-8"
        ) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise Unavailable("the token endpoint's answer is not JSON") from None
    except (ValueError, OverflowError):
        raise Unavailable("the token endpoint's answer gives an expiry that is not a number") from None
    except (LookupError, TypeError, AttributeError):
        raise Unavailable("the token endpoint's answer holds no token") from None
    usable = isinstance(token, str) and 0 < len(token) <= credentials.MAX_FILE_BYTES
    if not usable or str(reply.get("token_type", "bearer")).lower() != "bearer":
        raise Unavailable("the token endpoint's answer holds no bearer token")
    return token, lifetime if lifetime > 0 else 0


async def _ask(oauth: Mapping[str, str], secret: str) -> Any:
    """Asynchronous, because only that can be stopped at one deadline for the whole exchange."""
    from authlib.integrations.httpx_client import AsyncOAuth2Client

    client = AsyncOAuth2Client(
        oauth["client_id"],
        secret,
        token_endpoint_auth_method=oauth.get("auth_method", "client_secret_basic"),
        scope=oauth.get("scope"),
        verify=tls(),
        timeout=None,
    )
    client.register_compliance_hook("access_token_response", _check_status)
    wanted = {key: oauth[key] for key in ("audience", "resource") if key in oauth}
    async with asyncio.timeout(FETCH_TIMEOUT), client:
        return await client.fetch_token(oauth["token_url"], grant_type="client_credentials", **wanted)


def _check_status(response: Any) -> Any:
    """Authlib heeds no status below 500. An OAuth error is left to it, as that says more than the status."""
    with suppress(ValueError, LookupError, TypeError):
        if response.json()["error"]:
            return response
    return response.raise_for_status()
