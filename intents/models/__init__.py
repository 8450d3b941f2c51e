from .agents import Agent, AgentToken, Halt, Permission
from .lists import ListVersion, NamedList
from .policies import Policy, PolicyVersion
from .sessions import Session
from .tools import Connection, Operation

__all__ = [
    "Agent",
    "AgentToken",
    "Connection",
    "Halt",
    "ListVersion",
    "NamedList",
    "Operation",
    "Permission",
    "Policy",
    "PolicyVersion",
    "Session",
]
