"""A draft as a configuration file. All of it is printable ASCII, so what is read is what is applied."""

import re
import textwrap
from collections.abc import Iterator
from io import StringIO
from typing import Any

from django.conf import settings
from django.urls import reverse
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from actions.analysis.seen_calls import SeenTool
from intents.engine.policy import Verdict

from . import evidence
from .entries import Entry, IntentDraft
from .rules import usual_calls, usual_resources

WIDTH = 96
ABOUT = {
    "operations": "The schemas come from the calls, and refuse any other argument. Each operation counts as "
    "a write. If you know that one only reads, add `effect: read` to it, and set its verdict to ALLOW.",
    "permissions": "Each user gets the new operations that they called. What was called under a group's "
    "token goes to every member of that group.",
    "agents": "Applying this ends the agent's observed sessions.",
}


def as_file(draft: IntentDraft) -> str:
    lines = list(_header(draft))
    for section, entries in draft.sections.items():
        if section == "policies":
            lines += ["", "policies:", *_intent(draft)]
        elif entries:
            lines += ["", *_prose(ABOUT[section]), f"{section}:"]
            lines += [line for entry in entries for line in _item(entry)]
    return "\n".join(lines) + "\n"


def _header(draft: IntentDraft) -> Iterator[str]:
    yield from _prose(
        f"Drafted from {evidence.overview(draft.seen)}. "
        "Read all of it before you apply it: some of those calls may have been an attack."
    )
    if rare := [each.name for each in draft.listed if any(evidence.rarities(each, draft.seen))]:
        yield from _prose(f"Look first at the lines marked RARE, under {', '.join(rare)}.")
    for warning in draft.warnings():
        yield "#"
        yield from _prose(f"WARNING: {warning}")
    left_out = list(evidence.left_out(draft))
    left_out += [f"{each.name}: set to DENY" for each in draft.tools if each not in draft.listed]
    if left_out:
        yield from ("#", "# Left out, and so denied:")
        yield from (_comment(f"  {line}") for line in left_out)


def _intent(draft: IntentDraft) -> Iterator[str]:
    yield from _item({key: value for key, value in draft.intent.items() if key != "verdicts"})
    if "reviewers" not in draft.intent:
        yield "    # Each card goes to the session's own actor. To ask a group, add `reviewers: GROUP`."
    yield "    verdicts:" + " {}" * (not draft.listed)
    for tool in draft.listed:
        yield from (f"      {line}" for line in _verdict(tool, draft))


def _verdict(tool: SeenTool, draft: IntentDraft) -> Iterator[str]:
    yield _comment(f"{tool.name}: {evidence.headline(tool)}")
    yield from (_comment(f"  {line}") for line in evidence.details(tool))
    yield from (_comment(f"  RARE: {line}") for line in evidence.rarities(tool, draft.seen))
    for pk in evidence.calls_to_open(tool, draft.seen):
        yield _comment(f"  See {settings.PUBLIC_URL}{reverse('admin:actions_action_change', args=[pk])}")
    key, verdict = _inline([tool.name])[1:-1], draft.verdicts[tool.name]  # a name such as 1e3 needs quotes
    if verdict == Verdict.ALLOW and (resources := usual_resources(tool)):
        allowed = _inline({"resources": resources, "verdict": "ALLOW"})
        yield _comment("ALLOW covers every resource of the permission. To ask about unusual ones, write:")
        yield _comment(f"{key}: [{allowed}, {{verdict: ASK}}]")
    if not (usual := usual_calls(tool)):
        yield f"{key}: {verdict}"
        return
    if verdict == Verdict.ASK:
        offer, rule = "To allow the usual calls", {"when": usual.condition, "verdict": "ALLOW"}
    else:
        offer, rule = "To ask about unusual calls", {"when": f"!({usual.condition})", "verdict": "ASK"}
    unlimited = f" It sets no limit on {', '.join(usual.unlimited)}." * bool(usual.unlimited)
    yield f"{key}:"
    yield "  " + _comment(f"{offer}, uncomment this rule.{unlimited}")
    yield "  " + _comment(f"- {_inline(rule)}")
    yield f"  - verdict: {verdict}"


def _item(entry: Entry) -> Iterator[str]:
    """An item of a section. Only its innermost lists and mappings stand in brackets."""
    block = CommentedMap(entry)
    block.fa.set_block_style()
    for number, line in enumerate(_yaml(block, flow=None).splitlines()):
        yield ("    " if number else "  - ") + line


def _inline(value: Any) -> str:
    return _yaml(value, flow=True).strip()


def _yaml(value: Any, flow: bool | None) -> str:
    yaml, text = YAML(), StringIO()
    yaml.allow_unicode, yaml.width, yaml.default_flow_style = False, 2**20, flow
    yaml.indent(sequence=4, offset=2)
    yaml.dump(value, text)
    return text.getvalue()


def _prose(text: str) -> Iterator[str]:
    """Not for an agent's own words, which must not be able to choose how a line starts."""
    lines = textwrap.wrap(text.replace("→", "to"), WIDTH, break_long_words=False, break_on_hyphens=False)
    return map(_comment, lines)


def _comment(text: str) -> str:
    return "# " + re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], text)
