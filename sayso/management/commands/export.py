from typing import Any

from sayso.config.export import export
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Write the configuration to standard output, in the format that `apply` reads."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(export(), ending="")
