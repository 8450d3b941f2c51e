import asyncio

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, RunState, function_tool
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from sayso_client.openai_agents import sayso_tools
from tests.client.drivers.plain import InProcess
from tests.client.model import numbered
from tests.harness.gateway import NO_TLS

QUIET = RunConfig(tracing_disabled=True)


def agent_with(model, tools):
    http = DefaultAsyncHttpxClient(verify=NO_TLS)
    client = AsyncOpenAI(base_url=model.base_url, api_key="none", http_client=http)
    return Agent("payer", model=OpenAIChatCompletionsModel("scripted", client), tools=tools)


class OpenAIAgents(InProcess):
    def start(self):
        super().start()
        self.model = self.request.getfixturevalue("model")

        @function_tool(name_override=self.operation)
        def pay(payee: str, amount: int) -> str:
            return self.pay(payee, amount)

        own = [pay] if self.runner == "caller" else []
        self.tools = self.request.getfixturevalue("run")(sayso_tools(self.session, *own))

    def turn(self, *calls):
        self.model.script.append(numbered(self.operation, calls))
        asyncio.run(Runner.run(agent_with(self.model, self.tools), "Pay them.", run_config=QUIET))
        return self.model.heard

    def replay(self, *calls):
        """The SDK's own pause gives a saved state, from which the run is resumed twice."""

        async def resume_twice():
            self.tools[0].needs_approval = True
            agent = agent_with(self.model, self.tools)
            paused = await Runner.run(agent, "Pay them.", run_config=QUIET)
            state = paused.to_state()
            for item in paused.interruptions:
                state.approve(item)
            saved = state.to_json()
            await Runner.run(agent, state, run_config=QUIET)
            await Runner.run(agent, await RunState.from_json(agent, saved), run_config=QUIET)

        self.model.script.append(numbered(self.operation, calls))
        asyncio.run(resume_twice())
        return self.model.heard


class OpenAIAgentsRemote(OpenAIAgents):
    runner = "sayso"
