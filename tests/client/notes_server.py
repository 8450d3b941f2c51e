"""An MCP server with two tools that leave a trace, one of which says that it only reads."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")


def note(text: str) -> str:
    with Path(sys.argv[1]).open("a") as trace:
        trace.write(text)
    return f"noted {text}"


server.add_tool(note, "peek", annotations=ToolAnnotations(read_only_hint=True))
server.add_tool(note, "write")
server.run()
