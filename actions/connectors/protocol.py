"""What Sayso hands a connector, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Reason

from .previews import ChangedRows
from .tools import Tool as Tool
from .tools import fingerprint as fingerprint


@dataclass(frozen=True)
class Target:
    """A connection, with its credentials filled in.

    What goes with each request is not compared, so that a new token leaves a kept upstream open.
    """

    name: str
    url: str
    branch: str
    timeout: float  # seconds for one whole call of check, run or prove
    credential: str = field(repr=False, compare=False)  # the value of an Authorization header, or ""
    command: tuple[str, ...] = ()  # starts the target as a child process
    env: dict[str, str] = field(default_factory=dict, repr=False)
    directory: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False, compare=False)  # for every request
    new_branches: str = ""
    functions: tuple[str, ...] = ()  # of a database, that statements may call beside the harmless ones
    stateless: bool = False  # it keeps nothing between calls, so sessions may share what is kept open
    sources: tuple[object, ...] = field(default=(), repr=False)  # of the credentials, as configured
    owner: int = 0  # tells apart the people whose own token it has; 0 if it has nobody's

    @property
    def request_headers(self) -> dict[str, str]:
        return self.headers | ({"Authorization": self.credential} if self.credential else {})


@dataclass(frozen=True)
class Job:
    key: str  # made by the server, and the same on every attempt
    action_id: str
    target: Target
    operation: OperationDefinition
    arguments: dict[str, Any]
    resource: str
    base_revision: str | None
    agent: str
    actor: str
    approvers: tuple[str, ...]
    submitted_at: datetime
    receipt: str  # what an earlier attempt passed to `record_receipt`, or ""
    # Call it just before the one step that has an effect, with whatever would later prove that effect.
    # False means that this attempt has lost its lease and must not go on.
    record_receipt: Callable[[str], bool]
    grant: str = ""  # the standing grant that approved it
    grantors: tuple[str, ...] = ()
    session: str = ""
    is_look_up: bool = False  # its result becomes a fact, which the agent never sees
    # Whether the session has used this connection before. It asks the database, so call it seldom.
    follows_earlier_calls: Callable[[], bool] = lambda: False
    # Tells whoever waits how far it is, of what total, and a text with no credential. It returns at once.
    report_progress: Callable[[float, float | None, str], None] = lambda progress, total, message: None
    resources: tuple[str, ...] = ()  # all that have been judged
    fingerprint: str = ""  # that of its `Inspection`
    # By operation and resource: False if this session is denied that, whatever the arguments are.
    could_use: Callable[[str, str], bool] = lambda operation, resource: True


@dataclass(frozen=True)
class Inspection:
    """What the target says that an action would touch and do. The agent is shown only `fault`."""

    resources: tuple[str, ...]  # judged along with those that the arguments name
    facts: Mapping[str, Any] = field(default_factory=dict)  # the operation's `inspected_facts`
    changes: Sequence[ChangedRows] | None = None  # for the card; None for a read
    fingerprint: str = ""  # for `run`, to tell whether it is still doing what was judged and shown
    fault: Reason | None = None  # why it cannot run, without data of the target. A rule's denial comes first
    detail: str = ""  # the target's own words for the fault, which the agent gets only with ALLOW


@dataclass(frozen=True)
class Succeeded:
    result: Any


@dataclass(frozen=True)
class Refused:
    """This attempt had no effect, and another would fare no better."""

    reason: Reason
    result: Any = None
    conclusive: bool = False  # proves that no earlier attempt had an effect, or ever can
    retry_after: float | None = None  # seconds after which the target would take it after all
    unauthorized: bool = False  # the target turned the credential down (HTTP 401), so a new one may help


@dataclass(frozen=True)
class Failed:
    """The target took this attempt and reports a failure. It may have done some of the work first."""

    reason: Reason
    result: Any = None


@dataclass(frozen=True)
class Unreached:
    """This attempt had no effect, but another might succeed."""

    message: str

    @property
    def reason(self) -> Reason:
        return Reason(Code.UNREACHABLE, self.message)


@dataclass(frozen=True)
class Uncertain:
    """This attempt may have had its effect."""

    message: str
    result: Any = None

    @property
    def reason(self) -> Reason:
        return Reason(Code.UNREACHABLE, self.message)


Outcome = Succeeded | Refused | Failed | Unreached | Uncertain


@dataclass(frozen=True)
class Health:
    level: Literal["ok", "note", "FAIL"]
    text: str
