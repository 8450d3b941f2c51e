"""A policy's verdicts as a table. A row is its rules in order, and then one choice for all that is left."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import Case, Q, When
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from intents import catalog, strict_json
from intents.engine.definitions import OperationDefinition
from intents.engine.policy import EVERY, TAG, Verdict, read_rule
from intents.models import Operation
from intents.models.operations import builtin_operations

from .config_forms import typed

CHOICE = "verdict:"  # and the row's key
RULES = "rules:"  # and the row's key: the ids of its rules, in order
MAX_LISTED = 50  # with more operations, a table has those that are set, and a search finds the others


@dataclass
class RuleRow:
    """What stands in one rule's inputs, right or wrong."""

    verdict: str = Verdict.ASK
    when: str = ""
    resources: str = ""
    reason: str = ""
    quorum: str = ""
    reviewers: list[str] = field(default_factory=list)
    guardrail: bool = field(default=False, compare=False)

    @classmethod
    def stored(cls, entry: Mapping[str, Any]) -> "RuleRow":
        keys = ("verdict", "when", "reason", "quorum")
        texts: dict[str, Any] = {key: typed(str(entry.get(key, ""))) for key in keys}
        resources = typed("\n".join(_listed(entry.get("resources", []))))
        return cls(resources=resources, reviewers=sorted(set(_listed(entry.get("reviewers", [])))), **texts)

    @classmethod
    def posted(cls, data: Any, prefix: str, guardrail: bool) -> "RuleRow":
        keys = ("verdict", "when", "resources", "reason", "quorum")
        texts = {key: typed(data.get(f"{prefix}-{key}", "")) for key in keys}
        return cls(reviewers=sorted(set(data.getlist(f"{prefix}-reviewers"))), guardrail=guardrail, **texts)

    @property
    def entry(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "resources": [line.strip() for line in self.resources.split("\n") if line.strip()],
            "when": self.when,
            "reason": self.reason,
        }
        if self.verdict == Verdict.ASK:  # otherwise these inputs are out of sight
            number = self.quorum.isdecimal() and len(self.quorum) < 6
            entry |= {"reviewers": self.reviewers, "quorum": int(self.quorum) if number else self.quorum}
        return {key: value for key, value in entry.items() if value not in ("", [])} | {
            "verdict": self.verdict
        }

    @cached_property
    def errors(self) -> dict[str, str]:
        """The engine reads each input by itself, so that every fault is shown beside its own."""
        errors = {}
        for key, value in self.entry.items():
            if strict_json.UNSTORABLE.search("".join(map(str, _listed(value)))):
                errors[key] = "it holds a NUL character"
                continue
            try:
                read_rule({"verdict": Verdict.ASK, key: value}, self.guardrail)
            except ValueError as error:
                errors[key] = str(error).removeprefix(f"{key}: ")
        return errors


@dataclass
class Row:
    choice: str = ""
    rules: list[RuleRow] = field(default_factory=list)

    @classmethod
    def stored(cls, value: Any) -> "Row":
        if isinstance(value, str):
            return cls(value)
        *first, last = value
        if list(last) == ["verdict"]:
            return cls(last["verdict"], [RuleRow.stored(rule) for rule in first])
        return cls("", [RuleRow.stored(rule) for rule in value])

    @property
    def value(self) -> Any:
        last = [{"verdict": self.choice}] if self.choice else []
        return [*(rule.entry for rule in self.rules), *last] if self.rules else self.choice


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Table(forms.Widget):
    guardrail = False

    def id_for_label(self, id_: str) -> str:
        return ""

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False

    def value_from_datadict(self, data: Any, files: Any, name: str) -> dict[str, Row]:
        named = (each.partition(":")[2] for each in data if each.startswith((CHOICE, RULES)))
        return {
            key: Row(
                data.get(CHOICE + key, ""),
                [RuleRow.posted(data, prefix, self.guardrail) for prefix in data.getlist(RULES + key)],
            )
            for key in dict.fromkeys(named)
        }

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        rows = {key: each if isinstance(each, Row) else Row.stored(each) for key, each in value.items()}
        named = {group for row in rows.values() for rule in row.rules for group in rule.reviewers}
        tags = {entry["name"]: entry.get("tags", ()) for entry in builtin_operations()}
        tags |= Operation.objects.values_list("name", "tags")
        too_many = len(tags) > MAX_LISTED
        shown = _operations(rows.keys() & tags.keys() if too_many else tags.keys())
        known = self._groups(tags) | shown
        subjects = {key: {"missing": True} for key in rows if key not in known} | known
        context = {
            "lines": [(key, about, rows.get(key, Row())) for key, about in subjects.items()],
            "not_listed": len(tags) - len(shown),
            "verdicts": _verdicts(self.guardrail),
            "groups": sorted({*Group.objects.values_list("name", flat=True), *named}),
            "guardrail": self.guardrail,
            "blank": RuleRow(),
        }
        return render_to_string("admin/verdicts.html", context)

    def _groups(self, tags: Mapping[str, Iterable[str]]) -> dict[str, Any]:
        """The keys that stand for several operations. `tags` has those of each operation."""
        tagged: dict[str, list[str]] = {}
        for name, its_tags in tags.items():
            for tag in its_tags:
                tagged.setdefault(TAG + tag, []).append(name)
        known: dict[str, Any] = {EVERY: {"description": "Every operation"}} if self.guardrail else {}
        for key, names in sorted(tagged.items()):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            unless = (
                "Unless a rule in their own rows matches"
                if self.guardrail
                else "Unless set in their own rows"
            )
            known[key] = {"description": f"{unless}: {', '.join(names[:5])}{more}"}
        return known


def found_lines(text: str, guardrail: bool) -> SafeString:
    """Unset rows of the operations that a search finds, for a table that does not list them all."""
    matching = Operation.objects.filter(Q(name__icontains=text) | Q(description__icontains=text))
    exact_first = matching.order_by(Case(When(name__iexact=text, then=0), default=1), "name")
    names = {*exact_first.values_list("name", flat=True)[:MAX_LISTED]}
    names |= {entry["name"] for entry in builtin_operations() if text.lower() in entry["name"].lower()}
    lines = [(name, operation, Row()) for name, operation in _operations(names).items()]
    return render_to_string("admin/verdict_lines.html", {"lines": lines, "verdicts": _verdicts(guardrail)})


def _operations(names: Collection[str]) -> dict[str, OperationDefinition]:
    found = {each.operation.name: each.operation for each in catalog.definitions(list(names))}
    return {name: found[name] for name in sorted(names) if name in found}


def _verdicts(guardrail: bool) -> list[Verdict]:
    return [each for each in Verdict if not (guardrail and each == Verdict.ALLOW)]


class VerdictsInput(forms.Field):
    def __init__(self, stored: dict[str, Any], guardrail: bool) -> None:
        table = Table()
        table.guardrail = guardrail
        super().__init__(widget=table, required=False)
        self.stored = stored

    def to_python(self, value: Any) -> dict[str, Any]:
        if faulty := [key for key, row in value.items() if any(rule.errors for rule in row.rules)]:
            raise ValidationError(f"Correct the marked rules of {', '.join(faulty)}.")
        verdicts = dict(self.stored)
        for key, row in value.items():
            # A row that was not edited keeps its very spelling, or saving it would make a new version.
            if key not in verdicts or row != Row.stored(verdicts[key]):
                verdicts[key] = row.value
        return {key: each for key, each in verdicts.items() if each}
