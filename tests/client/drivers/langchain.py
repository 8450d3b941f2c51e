import asyncio

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

from sayso_client.langchain import SaysoMiddleware
from tests.client.drivers.plain import InProcess
from tests.client.model import numbered
from tests.harness.gateway import NO_TLS

THREAD = {"configurable": {"thread_id": "1"}}


def chat(model):
    return ChatOpenAI(
        model="scripted",
        base_url=model.base_url,
        api_key="none",
        http_client=DefaultHttpxClient(verify=NO_TLS),
        http_async_client=DefaultAsyncHttpxClient(verify=NO_TLS),
    )


class LangChain(InProcess):
    def start(self):
        super().start()
        self.model = self.request.getfixturevalue("model")

        @tool(self.operation)
        def pay(payee: str, amount: int) -> str:
            """Pay a supplier."""
            return self.pay(payee, amount)

        self.tools = [pay] if self.runner == "caller" else []
        self.middleware = [SaysoMiddleware(self.session)]

    def invoke(self, agent, given, config):
        return agent.invoke(given, config)

    def turn(self, *calls):
        self.agent = create_agent(
            chat(self.model), self.tools, middleware=self.middleware, checkpointer=InMemorySaver()
        )
        self.model.script.append(numbered(self.operation, calls))
        self.invoke(self.agent, {"messages": "Pay them."}, THREAD)
        return self.model.heard

    def replay(self, *calls):
        self.turn(*calls)
        before = next(each for each in self.agent.get_state_history(THREAD) if "tools" in each.next)
        state = self.invoke(self.agent, None, before.config)
        return [each.content for each in state["messages"] if isinstance(each, ToolMessage)]


class LangChainAsync(LangChain):
    def invoke(self, agent, given, config):
        return asyncio.run(agent.ainvoke(given, config))


class LangChainRemote(LangChain):
    runner = "sayso"
