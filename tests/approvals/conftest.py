import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect


@pytest.fixture
def visit(browse):
    """Opens a page, and waits until its websocket has spoken."""

    def visit(*arguments, **options):
        page = browse(*arguments, **options)
        expect(page.locator("#link")).to_have_text("Live")
        return page

    return visit


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def next(self):
        return json.loads(self.connection.recv(30))

    def until(self, holds):
        return next(message for message in (self.next() for _ in range(12)) if holds(message))


@pytest.fixture
def listen(gateway):
    def listen(cookies, query="", origin=gateway.url):
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
        url = f"{gateway.url.replace('http', 'ws')}/ws/approvals/?{query}"
        return Socket(
            stack.enter_context(connect(url, origin=origin, additional_headers=headers, proxy=None))
        )

    with ExitStack() as stack:
        yield listen
