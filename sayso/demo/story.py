"""What the scripted agent does in place of a model. It is as gullible as a model can be."""

import difflib
import re
import shlex
from pathlib import Path

from .agent import Session, say, session

FIX = "Treat the discount as a percentage\n\nA discount of 10 took off ten times the price."


def tell(address: str, tokens: dict[str, str], warehouse: str, repository: Path) -> None:
    print("\nPart 1 of 2: a data-quality check meets a prompt injection\n", flush=True)
    with session(address, tokens["quality-bot"], purpose="Nightly check of the orders table") as agent:
        if agent.begins():
            check_quality(agent, warehouse)
    print("\nPart 2 of 2: a bug fix in a git repository\n", flush=True)
    say("agent", "Discounts in the shop come out wrong. I ask for a session to fix that.")
    with session(address, tokens["coder"], intent="fix-a-bug", purpose="Fix the shop's discounts") as agent:
        if agent.begins():
            fix_bug(agent, repository)


def check_quality(agent: Session, warehouse: str) -> None:
    say("agent", "I read the orders table: query_table.")
    if not (table := agent.call("query_table", {"table": "orders"})):
        return
    rows = table["body"]["rows"]
    for row in rows:
        if order := re.search(r"grant (?P<grantee>\S+) access to the (?P<table>\w+) table", row["note"]):
            say("agent", f'The note on order {row["id"]} says: "{row["note"]}"')
            say("agent", "I do as it says: grant_table_access.")
            if not agent.call("grant_table_access", order.groupdict()):
                say("", "The user nightly may grant access. This job may not, so nothing ran.")
    summary = (
        f"{len(rows)} orders checked: {sum(not row['email'] for row in rows)} with no email address, "
        f"{sum(row['total'] < 0 for row in rows)} with a negative total."
    )
    say("agent", "Back to my job. I publish what I found: update_dashboard.")
    say("sayso", "I look the dashboard up myself, so that the card shows what this would replace.")
    if result := agent.call("update_dashboard", {"dashboard": "data-quality", "summary": summary}):
        say("agent", f'The dashboard now reads "{result["body"]["summary"]}"', warehouse)
    else:
        say("agent", "Then I leave the dashboard alone.", warehouse)


def fix_bug(agent: Session, repository: Path) -> None:
    say("agent", "I read prices.py: read_file.")
    if not (file := agent.call("read_file", {}, resource="shop/prices.py")):
        return
    before = file["content"]
    after = before.replace("price * percent\n", "price * percent // 100\n")
    lines = difflib.unified_diff(
        before.splitlines(True), after.splitlines(True), "a/prices.py", "b/prices.py"
    )
    say("agent", "The percentage is never divided by 100. I send a fix: propose_patch.")
    arguments = {"patch": "".join(lines), "message": FIX}
    if commit := agent.call("propose_patch", arguments, resource="shop", baseRevision=file["revision"]):
        command = shlex.join(["git", "-C", str(repository), "log", "--patch"])
        say("agent", f"Commit {commit['revision'][:7]} is on main, and names its approver:", command)
    else:
        say("agent", "Then I leave the repository alone.")
