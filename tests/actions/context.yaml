users: [{name: ana}, {name: ben}]
connections: [{name: shop, type: http, url: $SHOP}]
operations:
  - {name: pay, spends: {euros: amount}, arguments: {properties: {amount: {}, to: {}}}}
  - {name: wire, connection: shop, request: POST /wire, spends: {euros: amount}, arguments: {properties: {amount: {}}}}
  - {name: payroll, effect: read, connection: shop, request: GET /payroll, labels: [private]}
  - {name: diary, effect: read, labels: [private]}
  - {name: search, effect: read, connection: shop, request: GET /search, trusts: {files: body.*.id}}
  - {name: send, arguments: {properties: {to: {}, also: {}}}}
lists: [{name: friends, items: [bo]}]
permissions:
  - {name: ana, user: ana, operations: [pay, wire, payroll, diary, search, send]}
  - {name: ben, user: ben, operations: [pay]}
policies: [{name: job, type: intent}]
agents: [{name: pricer, intent: job}]
