"""Intents and guardrails. The row is the editable form; sessions and verdicts use only its versions."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from django.core.validators import MinValueValidator
from django.db import models

from intents import vocabulary
from intents.engine import policy as engine
from intents.engine import schemas
from intents.engine.definitions import OperationDefinition
from intents.engine.mistakes import Mistake
from intents.engine.policy_checks import policy_mistakes

from .fields import LinesField, Named, SecondsField, blame
from .operations import defined_operations, result_keys


class Policy(Named):
    class Type(models.TextChoices):
        INTENT = "intent"
        GUARDRAIL = "guardrail"

    type = models.CharField(max_length=16, choices=Type.choices)
    description = models.TextField(blank=True)
    reviewers = LinesField(default=list, blank=True, help_text="Groups. With none, the actor reviews.")
    quorum = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1)], help_text="How many people must approve."
    )
    self_approval = models.BooleanField(
        null=True, blank=True, help_text="May the actor approve? By default, only without reviewers."
    )
    ask_timeout = SecondsField(default=3600, help_text="How long a card may wait.")
    session_timeout = SecondsField(default=12 * 3600, help_text="How long a session may last.")
    escalate_to = LinesField(
        default=list, blank=True, help_text="Groups that join the reviewers when a card is left waiting."
    )
    escalate_after = SecondsField(  # type: ignore[misc]
        null=True, blank=True, help_text="How long a card waits before they do."
    )
    params = models.JSONField(
        default=dict, blank=True, help_text="A JSON Schema for a session's params. With none, any will do."
    )
    grantable = LinesField(
        default=list, blank=True, help_text="Operations or tag:NAME on which reviewers may approve these too."
    )
    grant_count = models.PositiveSmallIntegerField(
        default=20, validators=[MinValueValidator(1)], help_text="The most actions that one grant may cover."
    )
    grant_timeout = SecondsField(
        default=3600, validators=[MinValueValidator(1)], help_text="The longest that a grant may last."
    )
    suspend_after_rejections = models.PositiveSmallIntegerField(
        default=5, help_text="How many rejections suspend a session. 0 for no limit."
    )
    suspend_after_denials = models.PositiveSmallIntegerField(
        default=0, help_text="How many denials by permissions or policy suspend a session. 0 for no limit."
    )
    verdicts = models.JSONField(default=dict, blank=True)
    current = models.ForeignKey("PolicyVersion", models.PROTECT, null=True, editable=False, related_name="+")

    class Meta(Named.Meta):
        verbose_name_plural = "policies"

    def clean(self) -> None:
        guardrail = self.type == self.Type.GUARDRAIL
        with blame("type"):
            if self.pk and Policy.objects.filter(pk=self.pk).exclude(type=self.type).exists():
                raise ValueError("the type cannot change; make a policy with another name")
        with blame("verdicts"):
            rules = engine.read_verdicts(self.verdicts, guardrail)
            needs = engine.Policy(self.name, 0, guardrail, rules).needs()
            for fault in vocabulary.unknown(needs, vocabulary.declared()):
                raise ValueError(f"a rule {fault}")
        with blame("params"):
            schemas.check(self.params)
            if guardrail and self.params:
                raise ValueError("only an intent has params")
        self.verdicts = {key: _tidy(value) for key, value in self.verdicts.items()}
        self._check_escalation()
        self._check_limits()
        if guardrail:
            for field in ("ask_timeout", "session_timeout"):
                with blame(field):
                    if getattr(self, field) != getattr(Policy(), field):
                        raise ValueError("only an intent has timeouts")
        elif not self.reviewers:
            self._check_that_the_actor_can_approve([rule for each in rules.values() for rule in each])
        self.refuse_mistakes()

    def mistakes(self, operations: Sequence[OperationDefinition] | None = None) -> Iterator[Mistake]:
        guardrail = self.type == self.Type.GUARDRAIL
        rules = engine.read_verdicts(self.verdicts, guardrail)
        policy = engine.Policy(self.name, 0, guardrail, rules, params=self.params)
        if operations is None:  # only a condition is checked against them
            keys = [key for key, each in rules.items() if any(rule.when for rule in each)]
            operations = defined_operations(keys) if keys else []
        yield from policy_mistakes(policy, operations, result_keys)
        if cause := schemas.forgotten_properties(self.params):
            yield Mistake("params", cause, certain=False)

    def _check_limits(self) -> None:
        with blame("grantable"):
            for selector in self.grantable:
                engine.check_selector(selector)
        for field in ("grantable", *engine.LIMITS):
            with blame(field):
                if self.type == self.Type.GUARDRAIL and getattr(self, field) != getattr(Policy(), field):
                    raise ValueError("only an intent permits grants or suspends sessions")

    def _check_escalation(self) -> None:
        with blame("escalate_to"):
            if self.type == self.Type.GUARDRAIL and (self.escalate_to or self.escalate_after):
                raise ValueError("only an intent escalates")
            if self.escalate_after and not self.escalate_to:
                raise ValueError("name the groups that a card goes to after escalate_after")
        with blame("escalate_after"):
            if self.escalate_to and not self.escalate_after:
                raise ValueError("say how long a card waits before it escalates, such as 15m")
            if self.escalate_after and self.ask_timeout and self.escalate_after >= self.ask_timeout:
                raise ValueError("it must be shorter than ask_timeout, or the card expires first")

    def _check_that_the_actor_can_approve(self, rules: list[engine.Rule]) -> None:
        with blame("reviewers"):
            if self.self_approval is False:
                raise ValueError("with no reviewers and self_approval false, nobody could approve")
            if self.quorum > 1 or any((rule.quorum or 1) > 1 and not rule.reviewers for rule in rules):
                raise ValueError("a quorum above 1 needs reviewers, since the actor is one person")

    def groups_named(self) -> set[str]:
        rules = engine.read_verdicts(self.verdicts, self.type == self.Type.GUARDRAIL)
        return {
            *self.reviewers,
            *self.escalate_to,
            *(name for each in rules.values() for rule in each for name in rule.reviewers),
        }


def _tidy(value: Any) -> Any:
    """One spelling, so that `allow` for `ALLOW` makes no new version."""
    if isinstance(value, str):
        return value.strip().upper()
    return [{**rule, "verdict": _tidy(rule["verdict"])} for rule in value]


class PolicyVersion(models.Model):
    """Never changed, and kept after its policy is deleted."""

    policy = models.ForeignKey(Policy, models.SET_NULL, null=True, related_name="versions")
    name = models.CharField(max_length=128)
    number = models.PositiveIntegerField()
    document = models.TextField()  # the policy's entry, as JSON
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.name} v{self.number}" if self.name else "no intent"

    @classmethod
    def no_intent(cls) -> "PolicyVersion":
        """For an observed session whose agent has none. It has no name, no rules, and every default."""
        empty = {"document": json.dumps({"name": "", "type": Policy.Type.INTENT}), "author": "sayso"}
        return cls.objects.get_or_create(name="", number=0, defaults=empty)[0]

    @property
    def compiled(self) -> engine.Policy:
        return compile_version(self.document, self.number)


@lru_cache(maxsize=1024)
def compile_version(document: str, number: int) -> engine.Policy:
    return engine.read_policy(json.loads(document), number)
