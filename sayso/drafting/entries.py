"""The entries of a draft. Apart from the agent, all are new, so applying them replaces nobody's work."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from django.contrib.auth.models import User

from actions.analysis.seen_calls import Holder, SeenCalls, SeenTool
from audit.canonical import canonical, digest
from intents import connection_types, loosening, owners
from intents.authority import authority_for
from intents.engine import policy as engine
from intents.engine import schemas
from intents.engine.policy import NAME, NAME_RULE, Verdict, lookalike_of
from intents.entries import entry_of, fields_of
from intents.models import Agent, Permission, Policy, PolicyVersion
from intents.models.fields import SecondsField, format_seconds
from intents.models.operations import defined_operations
from intents.tool_names import tool_name

Entry = dict[str, Any]  # as in a configuration file
MAX_STEM = 120  # of a new name, which leaves room for a number
NAMED = 10


class IntentDraft:
    def __init__(self, agent: Agent, seen: SeenCalls, chosen: Mapping[str, Verdict] | None = None) -> None:
        """`chosen` has the verdicts that a person has set. A tool set to DENY gets no entry at all."""
        self.agent, self.seen = agent, seen
        self.left_out = dict(_unusable(seen.tools.values()))  # with the cause
        self.tools = [each for each in seen.tools.values() if each.name not in self.left_out]
        self.verdicts = {each.name: (chosen or {}).get(each.name, usual_verdict(each)) for each in self.tools}
        self.listed = [each for each in self.tools if self.verdicts[each.name] != Verdict.DENY]
        self.new_tools = [each for each in self.listed if not each.operation]
        self.old_intents = [agent.intent] if agent.intent else list(agent.intents.all())

    @cached_property
    def operations(self) -> list[Entry]:
        return [{"name": each.name, "arguments": each.schema()} for each in self.new_tools]

    @cached_property
    def permissions(self) -> list[Entry]:
        """Only for the new operations, which lend no credential, and only to those who called them."""
        called: dict[Holder, list[str]] = defaultdict(list)
        for tool in self.new_tools:
            for holder in set(tool.holders).union(*tool.shared_with.values()):
                called[holder].append(tool.name)
        taken, entries = set(Permission.objects.values_list("name", flat=True)), []
        for holder, names in sorted(called.items()):
            taken.add(name := _free_name(f"{self.agent}-{holder.name}", taken))
            # An operation with no `resource` acts on its own name.
            entries.append(
                {"name": name, holder.kind: holder.name, "operations": names, "resources": [*names]}
            )
        return entries

    @cached_property
    def intent(self) -> Entry:
        # A deleted policy's name still stands in the record.
        taken = {*Policy.objects.values_list("name", flat=True)}
        taken |= {*PolicyVersion.objects.values_list("name", flat=True)}
        return {
            "name": _free_name(self.agent.name, taken),
            "type": "intent",
            "description": f"What {self.agent} was seen to do",
            **(_settings_of(self.old_intents[0]) if len(self.old_intents) == 1 else {}),
            "verdicts": {each.name: self.verdicts[each.name].value for each in self.listed},
        }

    @cached_property
    def enforced_agent(self) -> Entry:
        entry, name = entry_of(self.agent), self.intent["name"]
        place = {"intents": [name]} if "intents" in entry else {"intent": name}
        return {**entry, "mode": Agent.Mode.ENFORCE.value, **place}

    @property
    def sections(self) -> dict[str, list[Entry]]:
        return {
            "operations": self.operations,
            "permissions": self.permissions,
            "policies": [self.intent],
            "agents": [self.enforced_agent],
        }

    @property
    def digest(self) -> str:
        """Stands for all that applying it would write, and for the agent that it would replace."""
        return digest(canonical([self.sections, entry_of(self.agent), owners.owner_of(self.agent)]))

    @cached_property
    def policy(self) -> engine.Policy:
        old = entry_of(self.old_intents[0]) if len(self.old_intents) == 1 else {}
        in_seconds = {key: old[key] for key in self.intent if _is_duration(key)}
        return engine.read_policy(self.intent | in_seconds, 1)

    def warnings(self) -> Iterator[str]:
        """What applying it does beyond its own entries. They hold no text of the agent's but valid names."""
        if not self.agent.observed:
            yield f"{self.agent} is enforced already. This draft knows only the calls from before that."
        if owner := owners.owner_of(self.agent):
            yield (
                f"The agent belongs to {owner}, whose next `sayso apply` would undo this. "
                f"Put the draft into their files, and apply those with --owner {owner}."
            )
        for old in self.old_intents:
            yield (
                f"The new intent takes the place of {old}, whose rules it does not copy. "
                f"A host that asks for {old} by name must ask for {self.intent['name']}."
            )
            looser = loosening.by_editing(old.current.compiled, self.policy) if old.current else []
            yield from (f"Looser than {old}: {line}." for line in looser)
        schema = self.intent.get("params")
        if schema and any(schemas.fault(schema, params) for params in self.seen.session_params()):
            yield (
                "The new intent keeps the old one's schema of params, which an observed session did not fit. "
                "Once the agent is enforced, such a session cannot be opened."
            )
        yield from self._effects_on_others()
        for tool in self.listed:
            yield from _warnings_about(tool)

    def _effects_on_others(self) -> Iterator[str]:
        """All agents share the names of operations."""
        new = {each.name for each in self.new_tools}
        for policy in loosening.policies_in_force():
            listed = new & policy.verdicts.keys()
            if listed and not policy.guardrail and policy.name not in map(str, self.old_intents):
                yield f"The intent {policy.name} lists {some(listed)} too, and those rules start to apply."
        for permission in Permission.objects.order_by("name"):
            if named := new.intersection(permission.operations):
                yield f"The permission {permission} names {some(named)} already, and starts to apply."
        for name in sorted(new):
            if builtin := connection_types.builtin_operation(name):
                yield f"{name} is a name that {builtin[0]} needs, so nobody could add such a connection."
        if new and self.seen.other_agents:
            yield (
                f"Still observed: {some(self.seen.other_agents)}. Their calls of the new operations will "
                "need a permission too, and must fit the schemas."
            )


def usual_verdict(tool: SeenTool) -> Verdict:
    """Only an admin's `effect: read` makes a read. A name can say anything."""
    return Verdict.ALLOW if tool.operation and not tool.operation.writes else Verdict.ASK


def some(names: Collection[str]) -> str:
    more = len(names) - NAMED
    return ", ".join(sorted(names)[:NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _unusable(tools: Collection[SeenTool]) -> Iterator[tuple[str, str]]:
    defined = [each.name for each in defined_operations()]
    offered = {tool_name(name): name for name in defined}
    guarded = [key for each in loosening.policies_in_force() if each.guardrail for key in each.verdicts]
    for tool in sorted(tools, key=lambda each: -each.calls):  # of two that clash, the more used stays
        if not tool.calls:
            yield tool.name, "its operation has been deleted" if tool.deleted else "no call went ahead"
        elif not NAME.fullmatch(tool.name):
            yield tool.name, f"an operation's name is {NAME_RULE}"
        elif not tool.operation and (other := lookalike_of(tool.name, [*defined, *guarded])):
            yield tool.name, f"it could be taken for {other}, and would escape its rules"
        elif (other := offered.setdefault(tool_name(tool.name), tool.name)) != tool.name:
            yield tool.name, f"a model could not tell it from {other}"


def _warnings_about(tool: SeenTool) -> Iterator[str]:
    if tool.shared_with:
        text = f"{tool.name} is also called by {some(tool.shared_with)}, so its schema fits those calls too."
        if tool.shared_arguments:
            if more := tool.shared_arguments.root.members.keys() - tool.arguments.root.members.keys():
                text += f" For them alone, it takes {some(more)}."
            if tool.shared_arguments.root.undeclared > tool.arguments.root.undeclared:
                text += " For them, it takes any other argument."
        if theirs := set().union(*tool.shared_with.values()) - tool.holders.keys():
            text += f" They earn {some([*map(str, theirs)])} a permission, which holds with any agent."
        yield text
    if tool.spelled_otherwise_by:
        yield (
            f"Defining {tool.name} stops {some(tool.spelled_otherwise_by)} from calling a tool whose name "
            "looks too much like it. Define that one too."
        )
    if not (operation := tool.operation):
        return
    if tool.misfits:
        yield f"{tool.name} has been defined since, and its schema refuses {tool.misfits:,} of these calls."
    lacking = [
        actor.username
        for actor in User.objects.filter(pk__in=tool.actors, is_active=True)
        if not any(each.covers(tool.name, operation.tags) for each in authority_for(actor, []).permissions)
    ]
    if lacking:
        yield (
            f"{tool.name} has been defined since, and is denied to {some(lacking)} for want of a permission. "
            "A draft gives none for an operation that it does not define."
        )


def _settings_of(intent: Policy) -> Entry:
    """Its reviewers, timeouts and limits."""
    return {
        key: format_seconds(value) if _is_duration(key) else value
        for key, value in entry_of(intent).items()
        if key not in ("name", "type", "description", "verdicts", "grantable")
    }


def _is_duration(key: str) -> bool:
    return isinstance(fields_of(Policy)[key], SecondsField)


def _free_name(wanted: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]", "_", wanted)[:MAX_STEM]
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
