"""python examples/copilot/agent.py PROMPT

It needs sayso-client[copilot], and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL. COPILOT_CLI_PATH names
a runtime, if the SDK is not to download its own. TURN_TIMEOUT is how many seconds the whole job may take.
"""

import asyncio
import logging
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
TURN_TIMEOUT = float(os.environ.get("TURN_TIMEOUT", "14400"))  # the SDK's 60 is too short for a reviewer

# The SDK logs a traceback as a warning whenever it falls back on an older request of the runtime's.
logging.getLogger("copilot").setLevel(logging.ERROR)


async def main(prompt: str) -> int:
    home = str(Path.home() / ".copilot")
    client = CopilotClient(mode="empty", base_directory=home, use_logged_in_user=False, env=runtime_env())
    async with await Session.aopen(purpose=prompt) as session, client:
        tools = ToolSet().add_custom("*").add_builtin("*")
        options = await gated(session, model=os.environ["MODEL"], provider=PROVIDER, available_tools=tools)
        chat = await client.create_session(**options)
        try:
            reply = await chat.send_and_wait(prompt, timeout=TURN_TIMEOUT)
        except TimeoutError:
            await chat.abort()  # the timeout only ends the wait, and would leave the card open
            print(f"Stopped after {TURN_TIMEOUT:g} seconds. Any open card is withdrawn.", file=sys.stderr)
            return 1
        print(reply.data.content if reply else "The model gave no answer.")
        return 0


sys.exit(asyncio.run(main(sys.argv[1])))
