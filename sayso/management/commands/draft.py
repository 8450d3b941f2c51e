from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from tqdm import tqdm

from actions.analysis.seen_calls import Period, SeenCalls, parse_since
from intents.engine.mistakes import did_you_mean
from intents.models import Agent
from sayso.drafting.entries import IntentDraft
from sayso.drafting.evidence import left_out, why_nothing
from sayso.drafting.file import as_file
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Print the configuration that would enforce what an observed agent was seen to do."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("--since", help="such as 7d or 2027-01-05; by default, all that was observed")

    def handle(self, *args: Any, agent: str, since: str | None, **options: Any) -> None:
        if not (row := Agent.objects.filter(name=agent).first()):
            hint = did_you_mean(agent, Agent.objects.values_list("name", flat=True))
            raise CommandError(f"There is no agent {agent!r}{hint}.")
        try:
            period = Period.until_now(None if since is None else parse_since(since))
        except ValueError as error:
            raise CommandError(f"--since: {error}") from None
        seen = SeenCalls(agent, period)
        for _ in tqdm(seen.read(), total=seen.to_read, unit=" actions", leave=False, disable=None):
            pass
        draft = IntentDraft(row, seen)
        if not draft.tools:
            raise CommandError("\n".join([why_nothing(draft), *left_out(draft)]))
        self.stdout.write(as_file(draft), ending="")
