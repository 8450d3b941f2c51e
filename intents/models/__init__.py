from .agents import Agent, AgentToken, Halt, Permission
from .policies import Policy, PolicyVersion
from .sessions import Session
from .tools import Connection, Operation

__all__ = [
    "Agent",
    "AgentToken",
    "Connection",
    "Halt",
    "Operation",
    "Permission",
    "Policy",
    "PolicyVersion",
    "Session",
]
