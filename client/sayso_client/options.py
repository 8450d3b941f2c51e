"""The command-line options that the client's commands share."""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from .session import PATIENCE


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise ArgumentTypeError("give a number of seconds above 0")
    return value


def add_patience(parser: ArgumentParser) -> None:
    text = "how long the gateway may be away before that counts as no (default %(default)s)"
    parser.add_argument("--patience", type=seconds, default=PATIENCE, metavar="SECONDS", help=text)


def add_session_options(parser: ArgumentParser) -> None:
    parser.add_argument("--intent", help="for an agent that has several")
    text = "the user whom the session acts for, which a group's token needs (default: SAYSO_ACTOR)"
    parser.add_argument("--actor", default=os.environ.get("SAYSO_ACTOR") or None, metavar="USER", help=text)
    parser.add_argument("--purpose", help="shown to the person who approves the session")
    text = "a text that rules can read as session.params.NAME; may be repeated"
    parser.add_argument("--param", type=_pair, action="append", default=[], metavar="NAME=VALUE", help=text)
    add_patience(parser)


def session_options(given: Namespace) -> dict[str, Any]:
    return {
        "intent": given.intent,
        "actor": given.actor,
        "purpose": given.purpose,
        "params": dict(given.param),
        "patience": given.patience,
    }


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value
