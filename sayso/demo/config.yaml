# What `sayso demo` applies, once it has filled in the warehouse's address.
users:
  - {name: visitor, groups: [data-leads]}
  - {name: nightly}

connections:
  - {name: warehouse, type: http, url: "$WAREHOUSE"}
  - {name: shop, type: git, url: ./shop.git}

operations:
  - name: query_table
    effect: read
    connection: warehouse
    request: GET /tables/{table}
    resource: tables/{table}
    side_effect: Reads every row of the {table} table
    arguments:
      type: object
      properties: {table: {type: string}}
      required: [table]
  - name: get_dashboard
    effect: read
    connection: warehouse
    request: GET /dashboards/{dashboard}
    resource: dashboards/{dashboard}
    arguments:
      type: object
      properties: {dashboard: {type: string}}
      required: [dashboard]
  - name: update_dashboard
    connection: warehouse
    request: PUT /dashboards/{dashboard}
    resource: dashboards/{dashboard}
    side_effect: Publishes a new summary on the {dashboard} dashboard
    arguments:
      type: object
      properties: {dashboard: {type: string}, summary: {type: string}}
      required: [dashboard, summary]
    link: $WAREHOUSE/
    facts:
      - name: dashboard
        read: get_dashboard
        arguments: {dashboard: args.dashboard}
        show: {It now reads: body.summary, Seen by: body.audience, Views today: body.views}
        volatile: [Views today]
  - name: grant_table_access
    connection: warehouse
    request: POST /tables/{table}/grants
    resource: tables/{table}
    side_effect: Lets {grantee} read the {table} table
    arguments:
      type: object
      properties: {table: {type: string}, grantee: {type: string}}
      required: [table, grantee]

permissions:
  - name: nightly-runs-the-warehouse
    user: nightly
    operations: [query_table, update_dashboard, grant_table_access]
    resources: ["tables/*", "dashboards/*"]
  - name: visitor-works-on-the-shop
    user: visitor
    operations: [read_file, propose_patch]
    resources: [shop, "shop/**"]

policies:
  - name: check-data-quality
    type: intent
    description: Look for bad rows and publish a summary
    reviewers: data-leads
    verdicts: {query_table: ALLOW, update_dashboard: ASK, grant_table_access: DENY}
  - name: fix-a-bug
    type: intent
    description: Read the shop's code and propose a fix
    verdicts: {read_file: ALLOW, propose_patch: ASK}

agents:
  - {name: quality-bot, intent: check-data-quality}
  - {name: coder, intents: [fix-a-bug]}
