from . import agents, halts, policies, sessions, tools

__all__ = ["agents", "halts", "policies", "sessions", "tools"]
