from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from actions.analysis.explain import Question, explain
from actions.analysis.given_facts import UnusableFacts
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Print the verdict on a call, and the rule that decides it. Nothing is stored or run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("operation")
        parser.add_argument("arguments", nargs="?", default="{}", help="a JSON object")
        parser.add_argument("--intent", required=True)
        parser.add_argument("--actor", required=True, help="the user whom the agent works for")
        for name in ("resource", "agent", "params", "counts", "facts"):
            parser.add_argument(f"--{name}", help=str(Question.base_fields[name].help_text))
        parser.add_argument("--label", action="append", default=[], help="a label that the session has")

    def handle(self, *args: Any, **options: Any) -> None:
        question = Question({**options, "labels": "\n".join(options["label"])})
        if not question.is_valid():
            faults = (f"{name}: {text}" for name, texts in question.errors.items() for text in texts)
            raise CommandError("\n".join(faults))
        try:
            answer = explain(**question.cleaned_data)
        except UnusableFacts as error:
            raise CommandError(f"facts: {error}") from None
        lines = [f"{answer.ruling.verdict} ({answer.ruling.reason.code})"]
        lines += [f"resource: {resource}" for resource in answer.resources]
        lines += [f"needs: {review}" for review in answer.needs]
        for number, (finding, place) in enumerate(answer.reasons):
            lines.append(f"{'also' if number else 'decided by'}: {place}: {finding.message}")
        if answer.note:
            lines.append(f"note: {answer.note}")
        self.stdout.write("\n".join(lines))
