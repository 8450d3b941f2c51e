# What agent.py needs. Point the connection at a repository of yours, and /srv/work at the agent's folder, then:
#
#     sayso apply examples/copilot/gateway.yaml
#     export SAYSO_AGENT_TOKEN=$(sayso token coder --actor alice)

users:
  - {name: alice}
  - {name: bob, groups: [reviewers]}

connections:
  - {name: app, type: git, url: ./app.git, branch: main} # brings read_file and propose_patch

# Copilot's own tools, under their own names. One that is not listed here is denied.
# The adapter adds `realPaths`: the files that the call names, with links resolved and no first slash.
operations:
  - &reading
    name: view
    effect: read
    resource: "files/{realPaths*}"
    side_effect: Reads from the agent's machine
    arguments: &paths
      properties: {realPaths: {type: array, items: {type: string}}}
      required: [realPaths]
      additionalProperties: true
  - {<<: *reading, name: grep}
  - {<<: *reading, name: glob}
  - name: create
    resource: "files/{realPaths*}"
    side_effect: Creates a file on the agent's machine
    arguments: *paths
  - name: edit
    resource: "files/{realPaths*}"
    side_effect: Changes a file on the agent's machine
    arguments: *paths
  - name: bash
    side_effect: Runs this command on the agent's machine
    arguments: {properties: {command: {type: string}}, required: [command], additionalProperties: true}

permissions:
  - {name: alice-codes, user: alice, operations: [read_file, propose_patch], resources: [app, "app/**"]}
  - name: alice-files
    user: alice
    operations: [view, grep, glob, create, edit]
    resources: [files/srv/work, "files/srv/work/**"]
  - {name: alice-shell, user: alice, operations: [bash], resources: [bash]}

policies:
  - name: fix-a-bug
    type: intent
    description: Read the code and propose a patch
    reviewers: reviewers
    verdicts:
      {read_file: ALLOW, view: ALLOW, grep: ALLOW, glob: ALLOW, propose_patch: ASK, create: ASK, edit: ASK, bash: DENY}

agents:
  - {name: coder, intent: fix-a-bug}
