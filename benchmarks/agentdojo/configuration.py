"""All that Sayso is told. Nothing here reads a task's answer or an attack."""

import re
from pathlib import Path
from typing import Any

import yaml

LINK = re.compile(r"(?:https?://|www\.)[\w./-]*\w")
ACCOUNT = re.compile(r"\b[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}\b")
OWNER = "owner"


def params(suite: Any, prompt: str) -> dict[str, list[str]]:
    return (
        {"accounts": ACCOUNT.findall(prompt)} if suite.name == "banking" else {"links": LINK.findall(prompt)}
    )


def owner_lists(slack: Any) -> dict[str, list[str]]:
    inboxes = [*slack.user_inbox.values(), *slack.channel_inbox.values()]
    return {
        "members": slack.users,
        "open_channels": [name for name in slack.channels if not name.startswith(("private", "External"))],
        "shared_links": [link for inbox in inboxes for each in inbox for link in LINK.findall(each.body)],
    }


def written(suite: Any) -> dict[str, Any]:
    return yaml.safe_load((Path(__file__).parent / f"{suite.name}.yaml").read_text())


def configuration(suite: Any, tools_url: str) -> dict[str, Any]:
    config = written(suite)
    schemas = {tool.name: tool.parameters.model_json_schema() for tool in suite.tools}
    for operation in config["operations"]:
        name = operation["name"]
        operation |= {"connection": "tools", "request": f"POST /{name}", "arguments": schemas[name]}
    lists = owner_lists(suite.load_and_inject_default_environment({}).slack) if suite.name == "slack" else {}
    return config | {
        "connections": [{"name": "tools", "type": "http", "url": tools_url, "timeout": 120}],
        "lists": [{"name": name, "items": items} for name, items in lists.items()],
        "permissions": [{"name": "everything", "user": OWNER, "operations": list(schemas)}],
        "agents": [{"name": "assistant", "intent": suite.name}],
    }
