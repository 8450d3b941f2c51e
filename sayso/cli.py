import gc
import os
import sys
import textwrap
from contextlib import nullcontext
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from .demo.sandbox import sandbox


def main() -> None:
    gc.set_threshold(20_000)  # at the default of 700, starting up and reading large JSON collect needlessly
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sayso.settings")
    with sandbox() if sys.argv[1:2] == ["demo"] else nullcontext():
        try:
            if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
                sys.stdout.write(_usage())
            elif sys.argv[1:] in (["version"], ["--version"]):  # Django would print only its own
                sys.stdout.write(f"Sayso {version('sayso')}, on Django {django.get_version()}\n")
            else:
                execute_from_command_line(["sayso", *sys.argv[1:]])
        except ImproperlyConfigured as error:
            sys.exit(str(error))
        finally:
            gc.freeze()  # or Python's exit would collect every module, a quarter of a short command's time


def _usage() -> str:
    """Django's own list has no descriptions, and puts some thirty commands such as `flush` before Sayso's."""
    django.setup()
    names = sorted(name for name, app in get_commands().items() if app == "sayso")
    lines = [
        textwrap.fill(f"  {name:18}{load_command_class('sayso', name).help}", 80, subsequent_indent=" " * 20)
        for name in names
    ]
    return (
        "usage: sayso COMMAND [OPTIONS]\n\n"
        + "\n".join(lines)
        + "\n\n`sayso COMMAND --help` lists a command's options.\n"
        "`sayso help --commands` also lists Django's commands, such as changepassword.\n"
    )
