"""Reads configuration files into entries that remember where they came from."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from approvals.models import Notifier
from intents import strict_json
from intents.models import Agent, Connection, NamedList, Operation, Permission, Policy
from intents.models.fields import Named

# In an order in which each can refer to those before it.
MODELS: dict[str, type[Named]] = {
    "connections": Connection,
    "operations": Operation,
    "lists": NamedList,
    "permissions": Permission,
    "policies": Policy,
    "agents": Agent,
    "notifiers": Notifier,
}
# An operation is saved with its adjustment, so that comes first.
SECTIONS = tuple(dict.fromkeys(("users", "connections", "adjustments", *MODELS, "tests")))


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class ConfigEntry:
    file: Path
    section: str
    name: str
    data: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.file}: {self.section}: {self.name}"


class Constructor(SafeConstructor):
    """Leaves what looks like a date as text, since JSON has no dates."""


Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read(files: list[Path]) -> list[ConfigEntry]:
    entries: dict[tuple[str, str], ConfigEntry] = {}
    for file in files:
        for document in _documents(file):
            for entry in _entries(file, document):
                first = entries.setdefault((entry.section, entry.name), entry)
                if first is not entry:
                    raise ConfigError(f"{entry}: this name is already used in {first.file}")
    return list(entries.values())


def names_in(entries: list[ConfigEntry], section: str) -> set[str]:
    return {entry.name for entry in entries if entry.section == section}


def _documents(file: Path) -> list[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        with file.open("rb") as stream:
            return [document for document in yaml.load_all(stream) if document is not None]
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error).partition("\nTo suppress this check")[0].strip()
        raise ConfigError(f"{file}: this is not valid YAML in UTF-8: {cause}") from None


def _entries(file: Path, document: Any) -> Iterator[ConfigEntry]:
    if isinstance(document, list):
        document = {"policies": document}
    if not isinstance(document, dict):
        raise ConfigError(f"{file}: it must hold sections ({', '.join(SECTIONS)}) or a list of policies")
    for section, items in document.items():
        if section == "guardrails" and isinstance(items, dict) and list(items) == ["policies"]:
            yield from _entries(file, items)
        elif section == "guardrails":
            raise ConfigError(f"{file}: guardrails: it takes one key, `policies`, with a list")
        elif section not in SECTIONS:
            raise ConfigError(f"{file}: unknown section {section!r}; there are {', '.join(SECTIONS)}")
        elif not isinstance(items, list | None):
            raise ConfigError(
                f"{file}: {section}: it must be a list of entries, each starting with `- name:`"
            )
        else:
            yield from (_entry(file, section, number, item) for number, item in enumerate(items or (), 1))


def _entry(file: Path, section: str, number: int, item: Any) -> ConfigEntry:
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        raise ConfigError(f"{file}: {section}: entry {number}: it must be a mapping whose `name` is text")
    try:
        return ConfigEntry(file, section, item["name"], strict_json.loads(json.dumps(item)))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: {section}: {item['name']}: {error}") from None
