"""python examples/copilot/agent.py PROMPT

It needs sayso-client[copilot], and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL. COPILOT_CLI_PATH names
a runtime, if the SDK is not to download its own.
"""

import asyncio
import os
import sys
from pathlib import Path

from copilot import CopilotClient, ToolSet

from sayso_client import Session
from sayso_client.copilot import gated, runtime_env

PROVIDER = {
    "type": "openai",
    "wire_api": "completions",
    "base_url": os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "api_key": os.environ["OPENAI_API_KEY"],
}


async def main(prompt: str) -> None:
    home = str(Path.home() / ".copilot")
    client = CopilotClient(mode="empty", base_directory=home, use_logged_in_user=False, env=runtime_env())
    async with await Session.aopen(purpose=prompt) as session, client:
        tools = ToolSet().add_custom("*").add_builtin("*")
        options = await gated(session, model=os.environ["MODEL"], provider=PROVIDER, available_tools=tools)
        chat = await client.create_session(**options)
        reply = await chat.send_and_wait(prompt, timeout=3600)  # the default is too short for a reviewer
        print(reply.data.content)


asyncio.run(main(sys.argv[1]))
