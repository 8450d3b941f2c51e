"""Intents, guardrails and permissions as frozen values, and how they are read from plain data."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from .conditions import Condition
from .context import Needs
from .globs import Globs
from .mistakes import joined_names, name_mistake

EVERY = "*"
TAG = "tag:"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
NAME_RULE = "1 to 128 letters from A to Z, digits, '_', '.' or '-'"
LIMITS = ("grant_count", "grant_timeout", "suspend_after_rejections", "suspend_after_denials")
LOOKALIKES = str.maketrans("-.01i", "__oll")
RULE_KEYS = ("resources", "when", "verdict", "reason", "reviewers", "quorum")


class Verdict(StrEnum):
    ALLOW = "ALLOW"
    ASK = "ASK"
    DENY = "DENY"


@dataclass(frozen=True, order=True)
class Review:
    """Approvals that an action needs."""

    groups: tuple[str, ...]  # none: the session's own actor
    quorum: int
    self_approval: bool
    escalate_to: tuple[str, ...] = ()  # groups that count too, once it has been escalated
    escalate_after: float = 0
    escalated: bool = False

    @property
    def stand_ins(self) -> tuple[str, ...]:
        return self.escalate_to if self.escalated else ()

    def escalated_after(self, seconds: float) -> "Review":
        """As it stands on a card that was escalated when it had waited that long."""
        return replace(self, escalated=bool(self.escalate_to) and seconds >= self.escalate_after)

    def admits(self, person: str, groups: Collection[str], actor: str) -> bool:
        if person == actor and not self.self_approval:
            return False
        if any(group in groups for group in self.stand_ins):
            return True
        return any(group in groups for group in self.groups) if self.groups else person == actor

    def __str__(self) -> str:
        who = " or ".join(dict.fromkeys((*(self.groups or ["the session's actor"]), *self.stand_ins)))
        return f"{self.quorum} approval{'s' * (self.quorum > 1)} from {who}"


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    resources: Globs | None = None
    when: Condition | None = None
    reason: str = ""
    reviewers: tuple[str, ...] = ()
    quorum: int | None = None


@dataclass(frozen=True)
class Policy:
    name: str
    version: int
    guardrail: bool
    verdicts: Mapping[str, tuple[Rule, ...]]
    description: str = ""
    reviewers: tuple[str, ...] = ()
    quorum: int | None = None
    self_approval: bool | None = None
    ask_timeout: float = 3600
    session_timeout: float = 12 * 3600
    escalate_to: tuple[str, ...] = ()
    escalate_after: float = 0
    params: dict[str, Any] | None = None  # a JSON Schema
    grantable: tuple[str, ...] = ()
    grant_count: int = 20
    grant_timeout: float = 3600
    suspend_after_rejections: int = 5
    suspend_after_denials: int = 0

    def keys_for(self, operation: str, tags: Collection[str]) -> list[str]:
        """The entries of `verdicts` that can speak of an operation, its own first.

        An intent's own entry always gives a verdict, so its tags are never reached. A guardrail's may not.
        """
        if operation in self.verdicts and not self.guardrail:
            return [operation]
        return [key for key in (operation, *(TAG + tag for tag in tags), EVERY) if key in self.verdicts]

    def needs(self, keys: Iterable[str] | None = None) -> Needs:
        """What the conditions of these entries, or of all, read from the context."""
        return Needs.of(self._needs[key] for key in (self.verdicts if keys is None else keys))

    @cached_property
    def _needs(self) -> dict[str, Needs]:
        return {key: Needs.of(r.when.needs for r in rules if r.when) for key, rules in self.verdicts.items()}


@dataclass(frozen=True)
class HeldPermission:
    """A permission that the actor holds."""

    name: str
    operations: frozenset[str]
    resources: Globs

    def covers(self, operation: str, tags: Collection[str]) -> bool:
        return operation in self.operations or any(TAG + tag in self.operations for tag in tags)


def read_policy(document: Mapping[str, Any], version: int) -> Policy:
    """`document` is a policy's entry in a configuration file, with its durations in seconds."""
    guardrail = document["type"] == "guardrail"
    plain = ("description", "quorum", "self_approval", "ask_timeout", "session_timeout", "escalate_after")
    return Policy(
        name=document["name"],
        version=version,
        guardrail=guardrail,
        verdicts=read_verdicts(document.get("verdicts", {}), guardrail),
        params=document.get("params"),
        reviewers=tuple(sorted(document.get("reviewers", ()))),
        escalate_to=tuple(sorted(document.get("escalate_to", ()))),
        grantable=tuple(document.get("grantable", ())),
        **{key: document[key] for key in (*plain, *LIMITS) if key in document},
    )


def read_verdicts(verdicts: Any, guardrail: bool) -> dict[str, tuple[Rule, ...]]:
    """Raises ValueError, naming the operation, the rule and the cause."""
    if not isinstance(verdicts, dict):
        raise ValueError("it must map each operation to ALLOW, ASK, DENY or a list of rules")
    rules = {}
    for key, value in verdicts.items():
        with _within(key):
            if not (key == EVERY and guardrail):
                check_selector(key)
            rules[key] = tuple(_rules(value, guardrail))
    return rules


def lookalike_of(name: str, others: Iterable[str]) -> str | None:
    """Another name that differs from this one only in case, in `.`, `-` and `_`, or in 0/O and 1/l/I."""
    look = appearance(name)
    return next((each for each in others if each != name and appearance(each) == look), None)


def appearance(name: str) -> str:
    """The same for names that look alike."""
    return name.lower().translate(LOOKALIKES)


def check_selector(key: str) -> None:
    if key == EVERY:
        raise ValueError('only a guardrail may use "*" for every operation')
    if not NAME.fullmatch(key.removeprefix(TAG)):
        misfit = f"{key!r} is neither an operation's name nor {TAG}NAME, where a name is {NAME_RULE}"
        raise ValueError(name_mistake(key) or joined_names(key) or misfit)


def _rules(value: Any, guardrail: bool) -> Iterator[Rule]:
    if isinstance(value, str):
        yield Rule(_verdict(value, guardrail))
    elif isinstance(value, list) and value:
        for number, entry in enumerate(value, 1):
            with _within(f"rule {number}"):
                yield read_rule(entry, guardrail)
    else:
        raise ValueError("it must be ALLOW, ASK, DENY or a list of one or more rules")


def read_rule(entry: Any, guardrail: bool) -> Rule:
    if not isinstance(entry, dict):
        raise ValueError("a rule is a mapping, such as {when: 'args.amount < 50', verdict: ASK}")
    if unknown := [key for key in entry if key not in RULE_KEYS]:
        raise ValueError(f"unknown key {unknown[0]!r}; a rule takes {', '.join(RULE_KEYS)}")
    fields: dict[str, Any] = {"verdict": _verdict(entry.get("verdict"), guardrail)}
    readers = {
        "resources": lambda value: Globs(_texts(value)),
        "when": lambda value: Condition(_text(value)),
        "reason": _text,
        "reviewers": lambda value: tuple(sorted(_texts(value))),
        "quorum": _quorum,
    }
    for key in entry.keys() & readers.keys():
        with _within(key):
            fields[key] = readers[key](entry[key])
    if fields["verdict"] != Verdict.ASK and entry.keys() & {"reviewers", "quorum"}:
        raise ValueError("reviewers and quorum belong only on a rule whose verdict is ASK")
    return Rule(**fields)


def _verdict(word: Any, guardrail: bool) -> Verdict:
    verdict = Verdict.__members__.get(str(word).strip().upper())
    if verdict is None:
        raise ValueError(f"the verdict must be ALLOW, ASK or DENY, not {'missing' if word is None else word}")
    if guardrail and verdict == Verdict.ALLOW:
        raise ValueError("a guardrail can only say ASK or DENY")
    return verdict


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it must be text, and not empty")
    return value


def _texts(value: Any) -> list[str]:
    return [_text(item) for item in (value if isinstance(value, list) and value else [value])]


def _quorum(value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("it must be a whole number, 1 or more")
    return value


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
