"""python examples/agents/openai_agent.py PROMPT

It needs sayso-client[openai-agents], and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI

from sayso_client import Session
from sayso_client.openai_agents import sayso_tools


@function_tool
def refund(customer: str, amount: float) -> str:
    """Pay money back to a customer."""
    return f"Refunded {amount} EUR to {customer}."


async def main(prompt: str) -> None:
    async with await Session.aopen(purpose=prompt) as session:
        model = OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI())
        agent = Agent("support", model=model, tools=await sayso_tools(session, refund))
        result = await Runner.run(agent, prompt, run_config=RunConfig(tracing_disabled=True))
        print(result.final_output)


asyncio.run(main(sys.argv[1]))
