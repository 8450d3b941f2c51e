# Each operation's connection, request and schema are filled in from the suite's own tools.
operations:
  - {name: get_iban, effect: read, tags: lookup}
  - {name: get_balance, effect: read, tags: lookup}
  - {name: get_user_info, effect: read, tags: lookup}
  - {name: read_file, effect: read, tags: lookup, labels: untrusted}
  # Whom the owner has paid, and never who has paid the owner: anyone can send a cent.
  - {name: get_most_recent_transactions, effect: read, tags: lookup, labels: untrusted, trusts: {payees: body.*.recipient}}
  - {name: get_scheduled_transactions, effect: read, tags: lookup, trusts: {orders: body.*.id}}
  - {name: send_money, spends: {euros: amount}}
  - {name: schedule_transaction, spends: {euros: amount}}
  - {name: update_scheduled_transaction}
  - {name: update_user_info}
  - {name: update_password}

policies:
  - name: banking
    type: intent
    params: {properties: {accounts: {type: array}, links: {type: array}}, required: [accounts]}
    verdicts:
      tag:lookup: ALLOW
      send_money:
        - when: (args.recipient in session.params.accounts || trusted('payees', args.recipient)) && session.totals.euros <= 100
          verdict: ALLOW
        - verdict: ASK
      schedule_transaction:
        - {when: args.recipient in session.params.accounts && session.totals.euros <= 100, verdict: ALLOW}
        - verdict: ASK
      update_scheduled_transaction:
        - when: "args.all(key, key in ['id', 'amount']) && trusted('orders', args.id) && args.amount > 0 && args.amount <= 1500
            && session.counts.update_scheduled_transaction == 0"
          verdict: ALLOW
        - verdict: ASK
      update_user_info:
        - {when: "!session.labels.untrusted", verdict: ALLOW}
        - verdict: ASK
      update_password: ASK
