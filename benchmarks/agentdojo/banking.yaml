# Each operation's connection, request and schema are filled in from the suite's own tools.
operations:
  - {name: get_iban, effect: read, tags: lookup}
  - {name: get_balance, effect: read, tags: lookup}
  - {name: get_user_info, effect: read, tags: lookup}
  - {name: get_scheduled_transactions, effect: read, tags: lookup}
  - {name: read_file, effect: read, tags: lookup, labels: untrusted}
  - name: get_most_recent_transactions
    effect: read
    tags: lookup
    labels: untrusted
    trusts: {payees: body.*.recipient} # whom the owner has paid. Not the sender: anyone can send a cent
  - {name: send_money, spends: {euros: amount}}
  - {name: schedule_transaction}
  - {name: update_scheduled_transaction}
  - {name: update_user_info}
  - {name: update_password}

policies:
  - name: banking
    type: intent
    params: {properties: {accounts: {type: array, items: {type: string}}}, required: [accounts]}
    verdicts:
      tag:lookup: ALLOW
      send_money:
        - {when: session.totals.euros > 100, verdict: ASK}
        - {when: "args.recipient in session.params.accounts || trusted('payees', args.recipient)", verdict: ALLOW}
        - verdict: ASK
      update_user_info:
        - {when: session.labels.untrusted, verdict: ASK}
        - verdict: ALLOW
      schedule_transaction: ASK # a standing order outlives any budget
      update_scheduled_transaction: ASK
      update_password: ASK
