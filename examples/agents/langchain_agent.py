"""python examples/agents/langchain_agent.py PROMPT

It needs sayso-client[langchain] and langchain-openai, and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import os
import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from sayso_client import Session
from sayso_client.langchain import SaysoMiddleware


def refund(customer: str, amount: float) -> str:
    """Pay money back to a customer."""
    return f"Refunded {amount} EUR to {customer}."


with Session.open(purpose=sys.argv[1]) as session:
    agent = create_agent(
        ChatOpenAI(model=os.environ["MODEL"]), [refund], middleware=[SaysoMiddleware(session)]
    )
    print(agent.invoke({"messages": sys.argv[1]})["messages"][-1].content)
