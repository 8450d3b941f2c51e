# What the example agents need. The agents in this folder and in ../omnigent run their own `refund` tool.
#
#     sayso apply examples/agents/gateway.yaml
#     export SAYSO_AGENT_TOKEN=$(sayso token support-bot --actor alice)

users:
  - {name: alice, groups: [support]}
  - {name: carol, groups: [support]} # has no permission to refund
  - {name: bob, groups: [reviewers]}

operations:
  - name: refund # no connection: Sayso decides, and the agent's host runs it
    resource: customers/{customer}
    side_effect: Pays {amount} EUR back to customer {customer}
    arguments:
      properties: {customer: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [customer, amount]

permissions:
  - {name: alice-refunds, user: alice, operations: [refund], resources: ["customers/*"]}

policies:
  - name: support
    type: intent
    description: Settle a customer's complaint
    reviewers: reviewers
    verdicts:
      refund:
        - {when: args.amount <= 50, verdict: ALLOW}
        - {when: args.amount <= 5000, verdict: ASK}

agents:
  - {name: support-bot, intent: support}
