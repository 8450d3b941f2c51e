from dataclasses import replace

import pytest

from tests.faults import books, checker, plan
from tests.faults.ledger import Delivery
from tests.faults.run import FAULTS, Run

pytestmark = pytest.mark.any_stack


def found(evidence):
    return {kind: ids for kind, ids in checker.violations(evidence).items() if ids}


def test_nothing_is_doubled_unapproved_lost_or_stuck_under_every_kind_of_fault(tmp_path, postgres, redis):
    run = Run(tmp_path, postgres, redis, seed=11, timeout=2)
    evidence = run.play(list(plan.entries(11, 160)), len(FAULTS))
    assert found(evidence) == {}
    assert run.replies["500"] == 0
    assert set(run.faults) == set(FAULTS)
    assert {entry.fate for entry in evidence.entries} == set(plan.FATES)
    ran = {entry.operation for entry in evidence.entries if evidence.rows[entry.id]["state"] == "succeeded"}
    assert ran == set(plan.OPERATIONS)
    assert run.replies["result through /mcp"]
    assert run.replies["call repeated through /mcp"]
    assert run.servers_killed > 1  # and so a stdio server too
    assert "succeeded" in {evidence.rows[name]["state"] for name in run.books.cut}


def test_the_run_fails_when_the_claim_is_broken_and_processes_are_left(tmp_path, postgres, redis):
    run = Run(tmp_path, postgres, redis, seed=7, timeout=10)
    run.ledger.slow = run.books.slow = 5  # so that a second attempt overtakes the first on a busy machine
    run.cluster.env["DJANGO_SETTINGS_MODULE"] = "tests.faults.broken_claim"
    run.cluster.env["SAYSO_SWEEP_INTERVAL"] = "0.2"
    # One worker may hold every session of an MCP server, and still needs a thread for a second attempt.
    run.cluster.env["SAYSO_THREADS_PER_CONNECTION"] = "8"
    writes = ("charge", "stdio_write", "http_write", books.CHANGE)
    entries = [
        plan.PlannedAction(f"{name}-{n}", name, "approved", "slow") for name in writes for n in range(4)
    ]
    run.time_to_end = 0
    violations = found(run.play(entries, 0))
    assert {each.partition("-")[0] for each in violations["doubled"]} == set(writes)
    assert "sleep 3600" in violations["left running"]


ENTRY = plan.PlannedAction("a", "charge", "approved", "ok", "digest", 1.0, {"approve"}, {"approved"})
ROW = {"state": "succeeded", "digest": "digest", "attempts": 1, "decisions": ["approve"]}
ROW |= {"effect_possible": False, "copies": 1, "reason_code": "done"}
SENT = Delivery(2.0, "key", ENTRY.arguments, acted=True)
FAILING, KEPT = ENTRY.arguments | {"answer": "fail_after"}, {"state": "failed", "effect_possible": True}
SQL = {"operation": books.CHANGE}
COMMITTED = replace(SENT, arguments=replace(ENTRY, **SQL).arguments)


@pytest.mark.parametrize(
    ("entry", "row", "deliveries", "expected"),
    [
        ({}, {}, [SENT], set()),
        ({}, {"attempts": 2}, [SENT, SENT], {"doubled"}),
        ({}, {"copies": 2}, [SENT], {"doubled"}),
        ({"operation": "store"}, {"attempts": 2}, [SENT, SENT], set()),
        ({"operation": "store"}, {}, [SENT, SENT], {"doubled"}),
        (
            {"operation": "store"},
            {"attempts": 2},
            [SENT, Delivery(3, "new", SENT.arguments, True)],
            {"doubled"},
        ),
        ({"approval_sent_at": 3.0}, {}, [SENT], {"unapproved"}),
        ({"fate": "permission_revoked"}, {}, [SENT], {"unapproved"}),
        ({"decisions": set()}, {"decisions": []}, [SENT], {"unapproved"}),
        ({}, {}, [Delivery(2, "key", {"id": "a"}, True)], {"unapproved"}),
        ({}, None, [], {"lost"}),
        ({}, {"state": "cancelled", "decisions": []}, [], {"lost"}),
        ({"states": {"succeeded"}}, {"state": "unknown"}, [SENT], {"lost"}),
        ({}, {"state": "executing"}, [SENT], {"stuck"}),
        ({}, {"state": "expired"}, [], {"stuck"}),
        ({}, {}, [], {"misreported"}),
        ({}, {"state": "failed"}, [SENT], {"misreported"}),
        ({"answer": "fail_after"}, {"state": "failed"}, [Delivery(2, "key", FAILING, True)], {"misreported"}),
        ({"answer": "fail_after"}, KEPT, [Delivery(2, "key", FAILING, True)], set()),
        ({}, KEPT, [], {"misreported"}),
        ({}, {"state": "denied"}, [SENT], {"misreported"}),
        (SQL, {"attempts": 2}, [COMMITTED], set()),
        (SQL, {"attempts": 2}, [COMMITTED, COMMITTED], {"doubled"}),
        (SQL, {}, [], {"misreported"}),
        (SQL, {"state": "failed"}, [COMMITTED], {"misreported"}),
        (SQL, {"state": "denied", "reason_code": "stale_revision"}, [], {"misreported"}),
    ],
)
def test_the_checker_finds_each_kind_of_violation(entry, row, deliveries, expected):
    rows = {} if row is None else {"a": ROW | row}
    assert set(found(checker.Evidence([replace(ENTRY, **entry)], {"a": deliveries}, rows))) == expected
