# The company that most tests work in. The fixture fills in the two URLs.
users:
  - {name: ana, groups: [devs]}
  - {name: ben, groups: [devs, leads]}
  - {name: cai, groups: [leads, finance], email: cai@example.com}
  - {name: dee}

connections:
  - {name: repo, type: git, url: $REPO}
  - {name: shop, type: http, url: $SHOP, timeout: 10s, credential: SAYSO_CREDENTIAL_SHOP}

operations:
  - name: get_item
    description: Look an item up
    effect: read
    connection: shop
    request: GET /items/{item}
    resource: items/{item}
    side_effect: Reads {item}
    arguments: {properties: {item: {type: string}}, required: [item]}
  - name: set_price
    description: Change what an item costs
    connection: shop
    request: PUT /items/{item}
    resource: items/{item}
    side_effect: Sets the price of {item} to {price}
    arguments:
      properties: {item: {type: string}, price: {type: number}, note: {type: string}, then: {}}
      required: [item, price]
  - name: delete_item
    description: Take an item off sale
    connection: shop
    request: DELETE /items/{item}
    resource: items/{item}
    side_effect: Deletes {item}
    arguments: {properties: {item: {type: string}}, required: [item]}
  - name: pay
    description: Pay a supplier
    resource: payees/{payee}
    side_effect: Pays {amount} EUR to {payee}
    arguments: {properties: {payee: {type: string}, amount: {}}, required: [payee]}

permissions:
  - {name: code, group: devs, operations: [read_file, propose_patch], resources: [repo, "repo/**"]}
  - name: trade
    user: ana
    operations: [get_item, set_price, delete_item, pay]
    resources: ["items/*", "payees/*"]

policies:
  - name: pricing
    type: intent
    description: Keep prices current and suppliers paid
    reviewers: leads
    verdicts:
      get_item: ALLOW
      set_price: ASK
      delete_item: DENY
      pay:
        - {when: "args.amount > 1000", verdict: DENY, reason: Too much for an agent}
        - {when: "args.amount > 100", verdict: ASK}
        - {verdict: ALLOW}
  - name: coding
    type: intent
    description: Read the code and patch it
    reviewers: devs
    verdicts: {read_file: ALLOW, propose_patch: ASK}
  - name: secrets
    type: guardrail
    verdicts:
      "*": [{resources: ["**/.env"], verdict: DENY}]

agents:
  - {name: pricer, intent: pricing}
  - {name: patcher, intent: coding}
  - {name: assistant, intents: [coding, pricing]}
