"""Reads numbers from environment variables. An empty variable counts as unset."""

import os
import re

from django.core.exceptions import ImproperlyConfigured

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def whole_number(name: str, default: int, most: int, least: int = 0) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not least <= int(text) <= most:
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most}, not {text!r}.")
    return int(text)


def seconds(name: str, default: int) -> float:
    """Not django-environ's `float`, which drops letters, and so reads `15m` as 15 seconds."""
    text = os.environ.get(name, "").strip() or str(default)
    if not (match := re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9}) *([smhd]?)", text.lower())):
        raise ImproperlyConfigured(f"{name} must be seconds, or a number with s, m, h or d, not {text!r}.")
    return float(match[1]) * UNITS[match[2]]
