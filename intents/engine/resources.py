"""Derives what an action acts on from its arguments, so that it cannot name one thing and touch another."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import regex

from .reasons import Code, Denied, quoted

MAX_RESOURCES = 1000
MAX_LENGTH = 2048
# {name} is one segment, {name*} is several, and {/name*} is an absolute path.
PLACEHOLDER = re.compile(r"\{(?:/(?=[\w-]+\*))?([\w-]+)(\*?)\}")
FORBIDDEN = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Unicode's own bound for real text. Normalizing a longer run takes quadratic time.
TOO_MANY_COMBINING_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{31}")


def derive(templates: Sequence[str], arguments: Mapping[str, Any]) -> tuple[str, ...]:
    return checked([resource for template in templates for resource in fill(template, arguments)])


def checked(resources: Sequence[str]) -> tuple[str, ...]:
    if not resources:
        raise _invalid("The arguments name no resource. Name at least one.")
    if len(resources) > MAX_RESOURCES:
        raise _too_many()
    for resource in resources:
        _check(resource)
    return tuple(dict.fromkeys(resources))


def fill(template: str, arguments: Mapping[str, Any], escape: Callable[[str], str] = str) -> list[str]:
    """One text for each element of a list argument, or for each combination if there are several lists."""
    values: dict[str, list[str]] = {}
    for name, star in PLACEHOLDER.findall(template):
        given = arguments.get(name)
        if isinstance(given, list) and len(given) > MAX_RESOURCES:
            raise _too_many()
        elements = given if isinstance(given, list) else [given]
        if f"{{/{name}*}}" in template:
            elements = [_below_root(name, element) for element in elements]
        values[name] = [escape(_segments(name, element, bool(star))) for element in elements]
    if prod(map(len, values.values())) > MAX_RESOURCES:
        raise _too_many()
    return [_filled(template, dict(zip(values, each, strict=True))) for each in product(*values.values())]


def _filled(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _below_root(name: str, value: object) -> str:
    """One spelling for each file. `..` stays, to be refused: behind a symbolic link it leads elsewhere."""
    if not isinstance(value, str) or not value.startswith("/"):
        raise _invalid(f"The argument {name} must be an absolute path, which starts with '/'.")
    if len(value) > MAX_LENGTH:
        raise _too_long()
    if not (below := "/".join(segment for segment in value.split("/") if segment not in ("", "."))):
        raise _invalid(f"The argument {name} must name a file or folder below '/'.")
    if below[-1].isspace() or below[-1] in "\"'\ufeff":
        raise _invalid(f"{quoted(value)} ends with a space or a quote, which some file servers drop.")
    return below


def _segments(name: str, value: object, several: bool) -> str:
    if type(value) not in (str, int):
        raise _invalid(f"The argument {name} names the resource, so give it as a string or an integer.")
    text = str(value)
    if "/" in text and not several:
        raise _invalid(f"The argument {name} fills one segment of the resource, so it cannot hold a '/'.")
    _check(text)
    return text


def _check(resource: str) -> None:
    if len(resource) > MAX_LENGTH:
        raise _too_long()
    if FORBIDDEN.search(resource):
        raise _invalid(f"{quoted(resource)} holds a backslash or a control character. No resource may.")
    if not resource.isascii() and TOO_MANY_COMBINING_MARKS.search(resource):
        raise _invalid("A resource may have at most 30 combining marks in a row.")
    if {"", ".", ".."} & set(resource.split("/")):
        raise _invalid(f"{quoted(resource)} has an empty, '.' or '..' segment. Name the resource directly.")


def _too_long() -> Denied:
    return _invalid(f"A resource may be at most {MAX_LENGTH} characters long.")


def _too_many() -> Denied:
    return _invalid(f"An action may touch at most {MAX_RESOURCES} resources. Split it.")


def _invalid(message: str) -> Denied:
    return Denied(Code.INVALID_RESOURCE, message)
