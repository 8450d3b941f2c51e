"""What a fact costs, in one process on SQLite, with a target on loopback that answers at once.

One client takes turns among five allowed calls. An operation without facts is submitted to a Sayso that has
no facts at all, and to one whose other operations have them. A read is run by a worker, from submission to
result, which is one worker round trip. A write is run to its result without and with that read as its fact.
"""

from collections.abc import Iterator
from functools import partial

from .install import Agent, Install
from .table import Row
from .wire import delays, expect

NOISE = 1.05
CONFIG = """
operations:
  - &read
    name: get_payee
    effect: read
    connection: shop
    request: GET /payees/{payee}
    resource: payees/{payee}
    arguments: {properties: {payee: {type: string}, amount: {type: number}}, required: [payee, amount]}
  - {<<: *read, name: chase, effect: write, request: POST /reminders, facts: %s}
permissions: [{name: facts, group: staff, operations: [get_payee, chase], resources: ["payees/*"]}]
policies:
  - name: accounts
    type: intent
    verdicts:
      lookup: ALLOW
      get_payee: ALLOW
      remind: [{resources: [payees/acme], verdict: ALLOW}]
      chase: [{when: "%s", verdict: ALLOW}]
      erase: DENY
      pay: ASK
      refund: ASK
"""
FACT = "[{name: payee, read: get_payee, arguments: {payee: args.payee, amount: '0'}, show: {Known: body.ok}}]"


def measure(scale: float) -> Iterator[Row]:
    with Install() as without, Install() as sayso:
        for install, keys in ((without, ("[]", "args.amount < 9")), (sayso, (FACT, "facts.payee.body.ok"))):
            (file := install.folder / "facts.yaml").write_text(CONFIG % keys)
            install.run("sayso", "apply", str(file))
            install.serve()
        parties = {
            "none": partial(without.session().submit, "lookup", "approved"),
            "beside": partial(sayso.session().submit, "lookup", "approved"),
            "read": partial(sayso.session().run, "get_payee"),
            "plain": partial(sayso.session().run, "remind"),
            "fact": partial(run_with_fact, sayso.session()),
        }
        ms = delays(dict(parties), round(20 * scale) or 1, 20)
        # Each call with a fact read it once. As many reads were the agent's own.
        reads = [each for each in sayso.target.received if each.method == "GET"]
        expect((len(reads), without.target.received), (len(sayso.target.received) - len(reads), []))
    result = f"{ms['beside']:.2f} ms, and {ms['none']:.2f} ms where no operation has facts"
    yield Row("A verdict without facts", result, "the same, within 5%", ms["beside"] <= ms["none"] * NOISE)
    added = ms["fact"] - ms["plain"]
    result = f"adds {added:.1f} ms to {ms['plain']:.1f} ms. A worker round trip is {ms['read']:.1f} ms"
    yield Row("One local fact", result, "at most one round trip", added <= ms["read"])


def run_with_fact(agent: Agent) -> None:
    agent.wait_for(agent.submit("chase", "proposed"))
    agent.take_result()
