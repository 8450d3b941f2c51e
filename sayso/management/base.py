from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from actions.worker import outages
from audit import acting, chain
from sayso.config.report import Report

from . import schema


@contextmanager
def storage_faults_named() -> Iterator[None]:
    try:
        yield
    except outages.OUTAGES as error:
        if not outages.storage_fault(error):
            raise
        raise CommandError(outages.describe(error)) from None


class DatabaseCommand(BaseCommand):
    """Brings the database up to date first, so that any command can be the first that is ever run."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        with storage_faults_named():
            schema.bring_up_to_date()
            output = super().execute(*args, **options)
        with suppress(DatabaseError):  # the command's work is done, and a sweeper will seal it later
            chain.seal()
        return output

    def write_report(self, report: Report, check: bool) -> None:
        for warning in report.warnings:
            self.stderr.write(f"warning: {warning}", self.style.WARNING)
        self.stdout.write("\n".join(report.changes) or "Nothing to change.")
        if report.passed:
            self.stdout.write(f"{report.passed} test{'s' * (report.passed > 1)} passed.")
        if check and report.changes:
            self.stdout.write("This was a check: none of it was saved.")

    @property
    def who(self) -> str:
        return acting.shell()
