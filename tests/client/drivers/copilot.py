import asyncio

import pytest
from copilot import CopilotClient, RuntimeConnection, Tool, ToolResult, ToolSet

from sayso_client.copilot import gated, runtime_env
from tests.client.drivers.plain import InProcess
from tests.client.model import Model, numbered
from tests.harness.processes import ROOT


def program():
    for found in ROOT.glob(".runtimes/copilot/node_modules/@github/copilot-*/copilot"):
        return str(found)
    pytest.skip("needs Copilot's runtime (make runtimes)")


def offline(home, model):
    return {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "XDG_CACHE_HOME": str(ROOT / ".runtimes/copilot/cache"),  # or it unpacks itself into each new HOME
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": model.base_url,
        "COPILOT_MODEL": "scripted",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_SKIP_CLI_DOWNLOAD": "1",
        "COPILOT_DISABLE_KEYTAR": "1",
    }


class Runtime:
    """The real runtime, which all the tests share."""

    def __init__(self, home, run):
        self.run = run
        self.unused = Model()  # an offline runtime must be given one, though each session names its own
        self.client = CopilotClient(
            connection=RuntimeConnection.for_stdio(path=program()),
            mode="empty",
            use_logged_in_user=False,
            env=runtime_env({**offline(home, self.unused), "SAYSO_AGENT_TOKEN": "for the host only"}),
            base_directory=str(home),
            working_directory=str(home),
        )
        run(self.client.start())

    def chat(self, request, session, model, model_name="scripted", **options):
        provider = {
            "type": "openai",
            "base_url": model.base_url,
            "wire_api": "completions",
            "api_key": "none",
        }
        options = {"available_tools": ToolSet().add_custom("*"), **options}
        options = self.run(gated(session, model=model_name, provider=provider, **options))
        chat = self.run(self.client.create_session(**options))
        request.addfinalizer(lambda: self.run(chat.disconnect()))
        return chat


class Copilot(InProcess):
    """A tool of the host's own, which takes the same way as Copilot's built-in and MCP tools."""

    amends = False
    overlaps = False

    def start(self):
        super().start()
        self.model, self.runtime = map(self.request.getfixturevalue, ("model", "copilot"))

        async def pay(invocation):
            return ToolResult(await asyncio.to_thread(self.pay, **invocation.arguments))

        tools = (
            [Tool(self.operation, "Pay a supplier", pay, {"type": "object"})]
            if self.runner == "caller"
            else []
        )
        self.chat = self.runtime.chat(self.request, self.session, self.model, tools=tools)

    def turn(self, *calls):
        self.model.script.append(numbered(self.operation, calls))
        self.runtime.run(self.chat.send_and_wait("Pay them."))
        return self.model.heard[-len(calls) :]


class CopilotRemote(Copilot):
    runner = "sayso"
    amends = True
    overlaps = True
