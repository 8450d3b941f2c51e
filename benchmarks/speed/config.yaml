# What every measured Sayso runs. The benchmark fills in the target's address.
users:
  - {name: ana, groups: [staff]}
  - {name: ben, groups: [leads]}
  - {name: new, groups: [interns]} # has never been asked about anything

connections:
  - {name: shop, type: http, url: $TARGET}

operations:
  - &lookup
    name: lookup
    effect: read
    resource: payees/{payee}
    arguments: {properties: {payee: {type: string}, amount: {type: number}}, required: [payee, amount]}
  - {<<: *lookup, name: erase, effect: write}
  - {<<: *lookup, name: pay, effect: write}
  - {<<: *lookup, name: refund, effect: write, connection: shop, request: POST /refunds}
  - {<<: *lookup, name: remind, effect: write, connection: shop, request: POST /reminders}

permissions:
  - {name: accounts, group: staff, operations: [lookup, erase, pay, refund, remind], resources: ["payees/*"]}

policies:
  - name: accounts
    type: intent
    reviewers: leads
    verdicts:
      lookup: ALLOW
      erase: DENY
      pay:
        - {when: "args.amount <= 100", verdict: ALLOW}
        - {verdict: DENY}
      refund: ASK
      remind: [{resources: [payees/acme], verdict: ALLOW}]
  - name: embargo
    type: guardrail
    verdicts:
      "*": [{resources: [payees/embargoed-*], verdict: DENY}]

agents:
  - {name: clerk, intent: accounts}
