from . import agents, halts, lists, policies, sessions, tools

__all__ = ["agents", "halts", "lists", "policies", "sessions", "tools"]
