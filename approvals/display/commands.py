"""A compound shell command, step by step. Its exact text stays among the card's arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from actions.models import Action
from intents.engine.policy import Rule
from intents.engine.shell_commands import fields_of, only_reads
from intents.engine.shell_syntax import parse, size_in_pieces

SHELL_CALL = re.compile(r"""\bshell\s*\(\s*args\s*(?:\.\s*(\w+)|\[\s*["']([^"']+)["']\s*\])\s*\)""")
MAX_STEPS = 50
MAX_PIECES = 500  # an inbox draws many cards, and draws them often
LEADS = {
    ";": "Then",
    "&&": "If the last step that ran succeeded",  # which need not be the one above
    "||": "If the last step that ran failed",
    "|": "Its output goes to",
    "|&": "Its output and errors go to",
    "&": "Without waiting for that",
}


@dataclass(frozen=True)
class ShownStep:
    lead: str
    text: str
    only_reads: bool


@dataclass(frozen=True)
class Command:
    argument: str
    steps: list[ShownStep]  # none if a list of them could mislead, or would be too long


def commands_of(action: Action, asking: Iterable[Rule]) -> list[Command]:
    """The arguments that are given to shell() by the intent's rules for the operation, or by an ASK."""
    if action.pruned_at:
        return []
    intent = action.session.version.compiled
    own = (rule for key in intent.keys_for(action.operation, action.tags) for rule in intent.verdicts[key])
    calls = (call for rule in (*own, *asking) if rule.when for call in SHELL_CALL.finditer(rule.when.source))
    names = dict.fromkeys(call[1] or call[2] for call in calls)
    texts = {name: action.envelope["arguments"].get(name) for name in names}
    commands = [Command(name, _steps(text)) for name, text in texts.items() if isinstance(text, str)]
    return [each for each in commands if len(each.steps) != 1]


def _steps(text: str) -> list[ShownStep]:
    if (size_in_pieces(text) or 0) > MAX_PIECES:
        return []
    script = parse(text)
    if len(script.steps) > MAX_STEPS or not fields_of(script)["understood"]:
        return []
    return [
        ShownStep(LEADS[step.follows] if number else "First", text[step.start : step.end], only_reads(step))
        for number, step in enumerate(script.steps)
    ]
