from sayso_client import Session
from sayso_client.mcp import Tools
from tests.client.drivers.base import Driver
from tests.mcp.caller import Caller, text_of


class Mcp(Driver):
    """The real client and server, in one process. tests/mcp/ has them talk over stdio."""

    runner = "sayso"
    submits_to = "/mcp"

    def start(self):
        session = Session(self.token, url=self.url, patience=self.patience)
        self.request.addfinalizer(session.close)
        self.caller = Caller(Tools(session, 60).server)
        self.request.addfinalizer(self.caller.close)
        assert list(self.caller.tools()) == ["pay"]

    def turn(self, *calls):
        started = [self.caller.start("pay", arguments) for arguments in calls]
        return [text_of(call.result(90)) for call in started]
