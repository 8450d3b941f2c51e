from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.harness.services import free_port


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 Log in first"
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def mailbox():
    """An SMTP server on loopback that wants a login. Its `address` has that login in it."""

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"sayso", b"p@ss"), handled=False)

    box, port = Mailbox(), free_port()
    box.address = f"sayso:p%40ss@127.0.0.1:{port}"
    login = {"authenticator": check, "auth_require_tls": False}
    controller = Controller(box, "127.0.0.1", port, ready_timeout=60, **login)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()
