"""The `tests` of a configuration file."""

import json

import pytest
from django.core.management import CommandError, call_command

from actions.models import Action
from intents.models import Halt, Policy
from sayso.config.export import export
from sayso.config.files import ConfigError
from tests.admin.history import History
from tests.admin.test_replay import CONTEXT

EXAMPLE = """
tests:
  - {name: a small payment needs nobody, intent: pricing, actor: ana, operation: pay,
     arguments: {payee: acme, amount: 100}, expect: ALLOW}
  - {name: a large payment is refused, intent: pricing, actor: ana, operation: pay,
     arguments: {payee: acme, amount: 1001}, expect: DENY}
"""


def one(expect, payee="acme", amount=1, **more):
    call = {"operation": "pay", "arguments": {"payee": payee, "amount": amount}}
    return json.dumps(
        {"tests": [{"name": "t", "intent": "pricing", "actor": "ana", "expect": expect} | call | more]}
    )


def test_tests_that_pass_leave_nothing_behind(company):
    before = export()
    assert company.apply(EXAMPLE).passed == 2
    assert export() == before and not Action.objects.exists()
    with pytest.raises(ConfigError, match="would delete everything"):
        company.apply(EXAMPLE, prune=True)


@pytest.mark.parametrize("flags", [["--check"], []])
def test_a_failure_names_the_file_the_test_and_the_rule_and_nothing_is_saved(company, tmp_path, flags):
    file = tmp_path / "loose.yaml"
    file.write_text(EXAMPLE + "policies: [{name: pricing, type: intent, verdicts: {pay: ALLOW}}]")
    with pytest.raises(CommandError) as failure:
        call_command("apply", *flags, file)
    assert (
        f"{file}: tests: a large payment is refused: expected DENY, got ALLOW (allowed), "
        "decided by pricing v2, pay, rule 1"
    ) in str(failure.value)
    assert Policy.objects.get(name="pricing").current.number == 1


def test_a_test_has_the_context_that_it_gives_and_none_of_what_has_happened(company):
    company.apply(CONTEXT)
    History().pay(payee="acme", amount=500)
    Halt.objects.create(agent="")
    for test in (
        one("allow"),
        one("ASK", labels="untrusted"),
        one("ALLOW", "bolt", trusted={"payees": "bolt"}),
        one("ASK", totals={"eur": 300}),
        one("DENY", totals={"eur": 500}),
        one("DENY", actor_totals={"eur": 500}),
        one("DENY", counts={"pay": 4}),
        one("DENY", actor="dee", code="forbidden"),
        one("DENY", amount="much", code="invalid_arguments"),
    ):
        assert company.apply(test).passed == 1


def test_a_mistake_in_a_test_is_named_and_never_passes(company):
    for test, fault in (
        (one("DENY", operation="pya"), "add `code: unknown_operation`"),
        (one("DENY", amount=2000, code="guardrail"), r"expected DENY \(guardrail\)"),
        (one("MAYBE"), "ALLOW, ASK or DENY"),
        (one("ALLOW", count={}), "did you mean 'counts'"),
        (one("ALLOW", labels=["privat"]), "label privat"),
        (one("ALLOW", totals={"eur": -1}), "totals: It must map"),
        (one("ALLOW", trusted={"files": [{}]}), "An id is text"),
        (one("ALLOW", arguments=[]), "arguments: It must be"),
        (one("ALLOW", intent="secrets"), "no intent named 'secrets'"),
        ("tests: [{name: t}]", "expect: This field is required"),
    ):
        with pytest.raises(ConfigError, match=f"config.yaml: tests: t: .*{fault}"):
            company.apply(test)
