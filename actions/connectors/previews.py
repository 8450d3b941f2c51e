"""What a connector can put on a card. These are plain values: `approvals` escapes and draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Fields:
    title: str
    values: Mapping[str, Any]  # JSON values, by their label


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, Any]]  # JSON values, by their column


@dataclass(frozen=True)
class Hunk:
    header: str
    old_start: int | None  # None if the header does not say
    new_start: int | None
    # The tag is " ", "-", "+", or "\\" to say that the line before has no newline.
    lines: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class FilePatch:
    old: str | None  # None: the file is created
    new: str | None  # None: the file is deleted
    hunks: tuple[Hunk, ...] = ()
    mode: str | None = None  # the mode to set; None keeps the file's own, or 100644 for a new one
    copy: bool = False  # `old` stays where it is


@dataclass(frozen=True)
class Diff:
    files: Sequence[FilePatch]
    argument: str = ""  # the argument that it shows in full, which the card then leaves out


@dataclass(frozen=True)
class ChangedRows:
    """The rows of one table that are inserted, or updated, or deleted."""

    table: str
    verb: Literal["insert", "update", "delete"]
    count: int
    cause: Literal["", "cascade", "trigger"] = ""  # empty if the action itself names the table
    columns: Sequence[str] = ()
    key: Sequence[str] = ()  # the columns that tell a row from the others
    set_later: Sequence[str] = ()  # the columns whose new value may differ when it runs, such as a time
    # Some or all of the rows, each before and after: a JSON value for each column, or None for no row.
    sample: Sequence[tuple[Sequence[Any] | None, Sequence[Any] | None]] = ()


Preview = Fields | Table | Diff


@dataclass(frozen=True)
class Verbatim:
    """Part of a sentence, drawn as code."""

    text: str
    template: bool = False  # whether its {placeholders} stand for the action's arguments


@dataclass(frozen=True)
class AgentText:
    """Part of a sentence, marked as written by the agent."""

    text: str


Sentence = Sequence[str | Verbatim | AgentText]


@dataclass(frozen=True)
class Request:
    """What goes to the target. All of the body is marked as written by the agent."""

    lines: Sequence[Sentence]
    body: bytes = b""


@dataclass(frozen=True)
class Wording:
    """A connector's own words in the sentences that reviewers read."""

    target: str = "target"  # "The target has changed since the agent read it."
    change: str = "change"  # "This change does not apply."
    # By argument, what it may be under a standing grant that leaves it open.
    open_arguments: Mapping[str, str] = field(default_factory=dict)
