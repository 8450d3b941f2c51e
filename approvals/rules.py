"""The rules that put an action to people."""

from dataclasses import replace
from typing import Any

from actions import checks
from actions.context.gather import Stage, context_of
from actions.models import Action
from intents import authority
from intents.engine.context import amounts
from intents.engine.decide import Finding, decide
from intents.engine.policy import Rule, Verdict
from intents.engine.reasons import Denied
from intents.models import PolicyVersion


def asking(action: Action) -> list[tuple[Finding, Rule]]:
    """The findings that ask, each with its rule."""
    provisional = not action.looked_at and action.definition.operation.needs_look
    findings = action.ruling.asking if action.verdict == Verdict.ASK and not provisional else []
    return [(finding, _rule(finding, action.session.version)) for finding in findings]


def other_ruling(action: Action, change: dict[str, Any]) -> str | None:
    """What policy would say to these arguments, if it is more than the card's approvers can answer."""
    powers = authority.authority_in(action.session)
    call = checks.call_of(
        action, context_of(action, powers.needs(action.operation, action.tags), Stage.REPLAY)
    )
    arguments = {**call.args, **change}
    try:
        spends = amounts(action.definition.operation.spends, arguments)
    except Denied:
        return "policy denies it"
    ruling = decide(replace(call, args=arguments, spends=spends), powers)
    if ruling.verdict == Verdict.DENY:
        return "policy denies it"
    usual = {each.place for each in decide(call, powers).findings}
    for each in ruling.asking:
        if each.place not in usual:
            return f"rule {each.rule} of {each.policy} decides"
    return None


def _rule(finding: Finding, intent: PolicyVersion) -> Rule:
    same = (intent.name, intent.number) == (finding.policy, finding.version)
    version = intent if same else PolicyVersion.objects.get(name=finding.policy, number=finding.version)
    rule: Rule = version.compiled.verdicts[finding.entry][finding.rule - 1]
    return rule
