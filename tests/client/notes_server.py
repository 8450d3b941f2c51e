"""An MCP server with two tools that leave a trace, one of which says that it only reads.

It listens before Copilot starts. A server on stdio that is slow to start gets `initialize` from Copilot on
top of the unanswered `server/discover`. The Python SDK refuses that, and Copilot goes on without the tools.
"""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from tests.harness.waiting import eventually


@contextmanager
def serving_notes():
    """Gives Copilot's settings for the server, and the list of what its tools have been given."""
    notes, noted = MCPServer("notes"), []

    def note(text: str) -> str:
        noted.append(text)
        return f"noted {text}"

    notes.add_tool(note, "peek", annotations=ToolAnnotations(read_only_hint=True))
    notes.add_tool(note, "write")
    server = uvicorn.Server(
        uvicorn.Config(notes.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield (
                {"type": "http", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "tools": ["*"]},
                noted,
            )
        finally:
            server.should_exit = True
            thread.join(30)
