import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sayso.settings")
    execute_from_command_line(["sayso", *sys.argv[1:]])
