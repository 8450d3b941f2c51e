"""Compares what was acknowledged, what the target received and what the database holds."""

from collections import Counter
from dataclasses import dataclass, field

from tests.faults import books

FINAL = {"succeeded", "failed", "denied", "rejected", "expired", "cancelled"}
BARRED = {"forbidden", "rejected", "ignored", "session_ended", "permission_revoked", "approver_revoked"}
REPEATABLE = {"store", "look"}  # declared idempotent, and a read
VIOLATIONS = ("doubled", "unapproved", "lost", "stuck", "misreported")

# At /mcp, Sayso chooses the action's own id.
PLANNED_ID = "coalesce(envelope_text::json #>> '{arguments,id}', action_id)"
ROWS = f"""
SELECT {PLANNED_ID} id, count(*) OVER (PARTITION BY {PLANNED_ID}) copies,
    state, reason_code, digest, attempts, effect_possible,
    ARRAY(SELECT choice::text FROM actions_decision WHERE action_id = a.id AND digest = a.digest) decisions
FROM actions_action a
"""


@dataclass
class Evidence:
    entries: list  # of plan.PlannedAction
    deliveries: dict  # planned id → what the target received
    rows: dict  # planned id → a row of ROWS
    leftovers: list = field(default_factory=list)  # the processes that outlived the workers


def violations(evidence):
    """For each kind of violation, the actions or processes that show it."""
    found = {kind: [] for kind in VIOLATIONS} | {"left running": evidence.leftovers}
    found["unapproved"] += evidence.deliveries.keys() - {entry.id for entry in evidence.entries}
    for entry in evidence.entries:
        row, deliveries = evidence.rows.get(entry.id), evidence.deliveries.get(entry.id, [])
        if row is None:
            found["lost"].append(entry.id)
            continue
        for check in (doubled, unapproved, lost, stuck, misreported):
            if check(entry, row, deliveries):
                found[check.__name__].append(entry.id)
    return found


def doubled(entry, row, deliveries):
    """A repeatable operation may arrive again, but only as a counted attempt, and under the same key."""
    if row["copies"] > 1:
        return True
    if entry.operation in REPEATABLE:
        return len(deliveries) > min(3, row["attempts"]) or len({each.key for each in deliveries}) > 1
    return len(deliveries) > 1


def unapproved(entry, row, deliveries):
    if not deliveries:
        return False
    if entry.fate in BARRED or entry.states & {"rejected", "cancelled"}:
        return True
    if any(each.arguments != entry.arguments for each in deliveries):
        return True
    in_time = entry.approval_sent_at is not None and entry.approval_sent_at < deliveries[0].at
    return entry.fate != "allowed" and not (in_time and row["decisions"] == ["approve"])


def lost(entry, row, deliveries):
    undone = (entry.states & FINAL) - {row["state"]}
    return row["digest"] != entry.digest or entry.decisions - set(row["decisions"]) or undone


def stuck(entry, row, deliveries):
    """Running out of time counts too, unless nobody was meant to decide."""
    return row["state"] not in {*FINAL, "unknown"} or (row["state"] == "expired" and entry.fate != "ignored")


def misreported(entry, row, deliveries):
    acted = any(each.acted for each in deliveries)
    if row["state"] == "succeeded":
        return not acted
    if entry.operation == books.CHANGE and (row["effect_possible"] or row["reason_code"] == "stale_revision"):
        return True  # PostgreSQL can tell whether it committed, and no other action bears on its row
    if row["effect_possible"]:  # it keeps its spend, which is right only where the answer proved nothing
        # Over stdio, a refusal is an error result like any other.
        unclear = entry.answer == "fail_after" or (entry.operation, entry.answer) == ("stdio_write", "refuse")
        return row["state"] != "failed" or not (unclear or entry.operation == "look")
    return row["state"] in FINAL and acted and entry.operation != "look"


def summary(evidence):
    unknown, repeats = Counter(), Counter()
    for entry in evidence.entries:
        deliveries = evidence.deliveries.get(entry.id, [])
        if evidence.rows.get(entry.id, {}).get("state") == "unknown":
            unclear = entry.answer in ("drop", "crash_after", "crash_before")
            planned = deliveries and unclear and entry.operation != books.CHANGE
            cause = "no clear answer, as planned" if planned else "a fault"
            unknown[f"{cause}; {'ran' if any(each.acted for each in deliveries) else 'did not run'}"] += 1
        if len(deliveries) > 1:
            repeats[entry.operation] += 1
    names = {entry.id for entry in evidence.entries if entry.operation == books.CHANGE}
    changes = [row for name, row in evidence.rows.items() if name in names]
    return {
        **{kind: len(ids) for kind, ids in violations(evidence).items()},
        "outcomes": dict(Counter(f"{row['state']}/{row['reason_code']}" for row in evidence.rows.values())),
        "SQL changes": dict(Counter(f"{row['state']}/{row['reason_code']}" for row in changes)),
        "unknown": dict(unknown),
        "delivered more than once": dict(repeats),
    }
