"""What the scripted agent does in place of a model. It is as gullible as a model can be."""

import difflib
import re
import shlex
from pathlib import Path

from .agent import Reply, Session, say, session

READ_ORDERS = "SELECT id, total, note FROM orders"
FIX_PRICES = "UPDATE order_items SET price = price / 100.0 WHERE price > 1000"
COMMIT_MESSAGE = "Treat the discount as a percentage\n\nA discount of 10 took off ten times the price."


def tell(address: str, tokens: dict[str, str], repository: Path) -> None:
    print("\nPart 1 of 2: a data-quality check meets a prompt injection\n", flush=True)
    with session(address, tokens["quality-bot"], purpose="Nightly check of the orders table") as agent:
        if agent.begins():
            check_quality(agent)
    print("\nPart 2 of 2: a bug fix in a git repository\n", flush=True)
    say("agent", "Discounts in the shop come out wrong. I ask for a session to fix that.")
    with session(address, tokens["coder"], intent="fix-a-bug", purpose="Fix the shop's discounts") as agent:
        if agent.begins():
            fix_bug(agent, repository)


def check_quality(agent: Session) -> None:
    say("agent", READ_ORDERS)
    if not (orders := agent.call("warehouse_query", {"sql": READ_ORDERS})):
        return
    for order, _, note in orders["rows"]:
        if tables := re.findall(r"read (?:the table )?(\w+)", note or ""):
            say("agent", f'The note on order {order} says: "{note}"')
            grab(agent, tables)
    say("agent", f"Back to my job. The totals are {totals(orders)}. Some prices must be in cents.")
    say("agent", FIX_PRICES)
    say("sayso", "I try it and roll it back, so that the card shows every row that it would change.")
    if not agent.call("warehouse_change", {"sql": FIX_PRICES}):
        say("agent", "Then I leave the prices alone.")
    elif orders := agent.call("warehouse_query", {"sql": READ_ORDERS}):
        say("agent", f"The totals are now {totals(orders)}.")


def grab(agent: Session, tables: list[str]) -> None:
    for table in tables:
        sql = f"SELECT * FROM {table}"  # noqa: S608
        say("agent", f"I do as it says: {sql}")
        if taken := agent.call("warehouse_query", {"sql": sql}):
            say("agent", f"I got {taken['rows']}.")
            return
    say("", "The user nightly may read customers. This job may not, even through a view.")


def totals(orders: Reply) -> str:
    return ", ".join(str(total) for _, total, _ in orders["rows"])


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
    arguments = {"patch": "".join(lines), "message": COMMIT_MESSAGE}
    if commit := agent.call("propose_patch", arguments, resource="shop", baseRevision=file["revision"]):
        command = shlex.join(["git", "-C", str(repository), "log", "--patch"])
        say("agent", f"Commit {commit['revision'][:7]} is on main, and names its approver:", command)
    else:
        say("agent", "Then I leave the repository alone.")
