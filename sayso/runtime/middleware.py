"""Every request passes through `MIDDLEWARE`. The agents' routes are spared what only a browser needs."""

from typing import Any

from csp import middleware as csp
from django.http import HttpRequest

MCP_PATHS = ("/mcp", "/mcp/")


def is_agent_route(path: str) -> bool:
    """These routes take a bearer token, read no cookie and give JSON."""
    return path.startswith(("/api/v1/action", "/api/v1/session")) or path in MCP_PATHS


class CSPMiddleware(csp.CSPMiddleware):
    def __call__(self, request: HttpRequest) -> Any:
        # Building the header takes about as long as all the other middleware together.
        return self.get_response(request) if is_agent_route(request.path) else super().__call__(request)
