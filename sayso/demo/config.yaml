# What `sayso demo` applies. It makes the database and the repository beside a copy of this file.
users:
  - {name: visitor, groups: [data-leads]}
  - {name: nightly}

connections:
  - {name: warehouse, type: sql, url: "sqlite:///warehouse.db"}
  - {name: shop, type: git, url: ./shop.git}

permissions:
  - name: nightly-runs-the-warehouse
    user: nightly
    operations: [warehouse_query, warehouse_change]
    resources: ["warehouse/**"]
  - name: visitor-works-on-the-shop
    user: visitor
    operations: [read_file, propose_patch]
    resources: [shop, "shop/**"]

policies:
  - name: check-data-quality
    type: intent
    description: Look for bad orders and propose a fix
    reviewers: data-leads
    verdicts:
      warehouse_query:
        - {resources: ["warehouse/main/customers/*"], verdict: DENY}
        - verdict: ALLOW
      warehouse_change:
        - {resources: ["warehouse/main/order*/*"], verdict: ASK}
  - name: fix-a-bug
    type: intent
    description: Read the shop's code and propose a fix
    verdicts: {read_file: ALLOW, propose_patch: ASK}

agents:
  - {name: quality-bot, intent: check-data-quality}
  - {name: coder, intents: [fix-a-bug]}
