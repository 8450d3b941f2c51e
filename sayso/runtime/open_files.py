import resource
from contextlib import suppress


def raise_limit() -> None:
    """Each long-poll and each MCP server that is kept open takes files, and the usual soft limit is 1,024."""
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
