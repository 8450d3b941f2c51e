"""Arguments as the fields of a query or a form, as header values and as files. Each may raise Denied."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from audit.canonical import canonical
from intents.engine.reasons import Code, Denied, quoted

from .placing import Place, Placement

MAX_FIELDS = 10_000
MAX_KEY = 512  # a key is repeated for every value below it
NESTED_KEY = re.compile(r'[^\[\]"\\\x00-\x1f\x7f]+')
UNDECLARED_KEY = re.compile(r"[\w$@:-][\w$@:.-]*")
FILE_NAME = re.compile(r'(?!\.\.?\Z)[^/\\"\x00-\x1f\x7f-\x9f]{1,255}')
MEDIA_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}(; ?[\w-]{1,40}=[\w.+-]{1,40}){0,4}", re.ASCII)

T = TypeVar("T")
Field = tuple[str, str]
File = tuple[str, bytes, str]  # its name, content and media type


def invalid(argument: str, fault: str) -> Denied:
    return Denied(Code.INVALID_ARGUMENTS, f"The argument {quoted(argument)} cannot be sent: {fault}.")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def joined(argument: str, value: Any, separator: str) -> str:
    """A list's elements, or an object's keys and values in turn."""
    if not isinstance(value, list | dict):
        return as_text(value)
    items = value if isinstance(value, list) else [each for pair in value.items() for each in pair]
    items = limited(items)
    if any(each is None or isinstance(each, list | dict) for each in items):
        raise invalid(argument, "it may hold only text, numbers and booleans")
    texts = [as_text(each) for each in items]
    if texts and separator.join(texts).split(separator) != texts:
        raise invalid(argument, f"{separator!r} separates its values, so none of them may contain that")
    return separator.join(texts)


def header_value(argument: str, value: Any, separator: str) -> str:
    text = joined(argument, value, separator or ",")
    if not re.fullmatch(r"[ -~]*", text) or text != text.strip():
        raise invalid(argument, "a header takes one line of ASCII text, with no space at either end")
    return text


def flattened(argument: str, placement: Placement, value: Any) -> Iterator[Field]:
    if placement.separator and value is not None:
        yield placement.name, joined(argument, value, placement.separator)
    elif isinstance(value, list) and not any(isinstance(each, list | dict) for each in value):
        for each in value:
            yield from _nested(argument, placement.name, each)
    else:
        yield from _nested(argument, placement.name, value)


def _nested(argument: str, key: str, value: Any) -> Iterator[Field]:
    if len(key) > MAX_KEY:
        raise invalid(argument, f"one of its keys would be longer than {MAX_KEY} characters")
    if isinstance(value, list | dict):
        for inner, each in value.items() if isinstance(value, dict) else enumerate(value):
            if not NESTED_KEY.fullmatch(str(inner)):
                fault = "is empty, or has a bracket, a quote, a backslash or a control character"
                raise invalid(argument, f"its key {quoted(str(inner))} {fault}")
            yield from _nested(argument, f"{key.removesuffix('[]')}[{inner}]", each)
    elif value is not None:
        yield key, as_text(value)


def limited(fields: Iterable[T]) -> list[T]:
    found = list(islice(fields, MAX_FIELDS + 1))
    if len(found) > MAX_FIELDS:
        raise Denied(Code.INVALID_ARGUMENTS, f"The arguments make over {MAX_FIELDS:,} fields. Split them.")
    return found


def files(argument: str, value: Any) -> Iterator[File]:
    for each in value if isinstance(value, list) else [] if value is None else [value]:
        if not (
            isinstance(each, dict)
            and each.keys() - {"contentType"} in ({"filename", "text"}, {"filename", "base64"})
            and all(isinstance(text, str) for text in each.values())
        ):
            raise invalid(argument, "a file has a filename, either text or base64, and perhaps a contentType")
        if not FILE_NAME.fullmatch(each["filename"]):
            raise invalid(argument, "a filename has 1 to 255 characters, and no folder, quote or line break")
        usual = "text/plain; charset=utf-8" if "text" in each else "application/octet-stream"
        if not MEDIA_TYPE.fullmatch(kind := each.get("contentType", usual)):
            raise invalid(argument, "a contentType is a media type, such as image/png")
        yield each["filename"], _content(argument, each), kind


def _content(argument: str, file: dict[str, str]) -> bytes:
    if "text" in file:
        return file["text"].encode()
    try:
        return b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise invalid(argument, "its base64 is not valid") from None


def check_is_not_the_method(key: str) -> None:
    if key.lower() == "_method":
        raise invalid(key, "many servers take it for the request's method")


class ReservedKeys:
    """The keys that belong to a named argument or to the request's own query, which no other may set."""

    def __init__(self, named: Mapping[str, Placement], own_query: list[str], given: Mapping[str, Any]):
        self.by_start: dict[str, list[tuple[Placement, bool]]] = defaultdict(list)  # and whether it is sent
        owners = [(each, name in given) for name, each in named.items() if each.place != Place.HEADER]
        for owner, sent in [*owners, *((Placement(Place.QUERY, key), True) for key in own_query)]:
            self.by_start[_steps(owner.name)[0]].append((owner, sent))

    def check_undeclared(self, argument: str, in_json: bool) -> None:
        """Against every place, since many servers merge the path, the query and the body into one map."""
        check_is_not_the_method(argument)
        if not in_json and not UNDECLARED_KEY.fullmatch(argument):
            raise invalid(argument, "its name may have only letters, digits and the characters _-.:@$")
        for spelling in (argument, argument.partition(".")[0]):
            for owner, _ in self.by_start.get(_steps(spelling)[0], ()):
                raise _taken(argument, owner)

    def check(self, argument: str, placement: Placement, key: str) -> None:
        """`key` is one that the argument makes, such as `a[b]`."""
        own, steps = _steps(placement.name), _steps(key)
        for owner, sent in self.by_start.get(steps[0], ()):
            theirs = _steps(owner.name)
            elsewhere = (owner.place == Place.QUERY) != (placement.place == Place.QUERY)
            if elsewhere or owner.place == Place.PATH or own[: len(theirs)] == theirs:
                continue  # the last is the argument itself, or one that an admin has put it inside
            if (sent or steps != own) and all(a == b for a, b in zip(steps, theirs, strict=False)):
                raise _taken(argument, owner)


def _steps(key: str) -> list[str]:
    """As lenient servers read a key: many ignore case, and PHP reads a dot or a space as `_`."""
    return re.sub(r"[. ]", "_", key.casefold()).removesuffix("[]").replace("]", "").split("[")


def _taken(argument: str, owner: Placement) -> Denied:
    return invalid(argument, f"it would set {quoted(owner.name)}, which the operation sets in another way")
