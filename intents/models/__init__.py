from .adjustments import Adjustment
from .agents import Agent, AgentToken, Halt, Permission
from .connections import Connection
from .lists import ListVersion, NamedList
from .operations import Operation
from .ownership import Ownership
from .policies import Policy, PolicyVersion
from .sessions import Session

__all__ = [
    "Adjustment",
    "Agent",
    "AgentToken",
    "Connection",
    "Halt",
    "ListVersion",
    "NamedList",
    "Operation",
    "Ownership",
    "Permission",
    "Policy",
    "PolicyVersion",
    "Session",
]
