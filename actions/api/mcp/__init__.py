"""Serves a session's operations to MCP clients at `/mcp`. Start at `views.py`."""
