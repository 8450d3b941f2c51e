"""An MCP client that knows nothing of Sayso. It commits the notes, as a model would.

Follow docs/mcp.md with the gateway.yaml beside this file, put a file into notes/, and run:

    SAYSO_AGENT_TOKEN=$(sayso token scribe --actor alice) python agent.py
"""

import asyncio
import os

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command="sayso-mcp",
    env={name: os.environ[name] for name in ("SAYSO_URL", "SAYSO_AGENT_TOKEN") if name in os.environ},
)
STEPS = [
    ("notes_git_add", {"files": ["."]}),
    ("notes_git_reset", {}),  # not in the intent
    ("notes_git_commit", {"message": "Save the notes"}),
]


async def show(progress: float, total: float | None, message: str | None) -> None:
    print(f"  {message}", flush=True)


async def main() -> None:
    async with Client(SERVER) as client:
        for tool, arguments in STEPS:
            text = "keep waiting"
            while "keep waiting" in text:
                result = await client.call_tool(
                    tool, {"repo_path": "notes", **arguments}, progress_callback=show
                )
                text = "".join(part.text for part in result.content if part.type == "text")
            print(f"{tool}: {text}", flush=True)


asyncio.run(main())
