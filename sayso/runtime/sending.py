"""Writes a Django response to an ASGI connection."""

from typing import Any

from django.http import HttpResponseBase


async def send_reply(send: Any, response: HttpResponseBase, content: bytes) -> None:
    await send_headers(send, response)
    await send({"type": "http.response.body", "body": content})


async def send_headers(send: Any, response: HttpResponseBase) -> None:
    cookies = (("Set-Cookie", each.OutputString()) for each in response.cookies.values())
    headers = [
        (name.encode("ascii"), value.encode("latin-1")) for name, value in (*response.items(), *cookies)
    ]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
