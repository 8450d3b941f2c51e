# Claude Code's built-in tools, as operations that the caller runs. They allow nothing by themselves.
# `touches` and `cwd` come from the hook, never from the model.
# Claude Code checks its own arguments and adds new ones often, so these schemas let others through to the card.

operations:
  - name: Read
    effect: read
    tags: [claude-code, claude-code.read]
    resource: "{touches*}"
    side_effect: Reads {file_path}
    arguments: &touching
      properties: {touches: {type: array, items: {type: string}}}
      required: [touches]
      additionalProperties: true
  - name: Glob
    effect: read
    tags: [claude-code, claude-code.read]
    resource: "{touches*}"
    side_effect: Lists the files that match {pattern}
    arguments: *touching
  - name: Grep
    effect: read
    tags: [claude-code, claude-code.read]
    resource: "{touches*}"
    side_effect: Searches the contents of files for {pattern}
    arguments: *touching

  - name: Write
    tags: [claude-code, claude-code.edit]
    resource: "{touches*}"
    side_effect: Creates or replaces {file_path}
    arguments: *touching
  - name: Edit
    tags: [claude-code, claude-code.edit]
    resource: "{touches*}"
    side_effect: Replaces text in {file_path}
    arguments: *touching
  - name: NotebookEdit
    tags: [claude-code, claude-code.edit]
    resource: "{touches*}"
    side_effect: Changes a cell of {notebook_path}
    arguments: *touching

  - name: Bash
    tags: [claude-code, claude-code.shell]
    resource: shell
    side_effect: Runs a shell command in {cwd}, with all of the user's rights
    arguments:
      properties: {command: {type: string}, cwd: {type: string}}
      required: [command, cwd]
      additionalProperties: true

  # Writes, since a URL or a query can carry data out.
  - name: WebFetch
    tags: [claude-code, claude-code.web]
    resource: "{touches*}"
    side_effect: Sends a request to {url}
    arguments: *touching
  - name: WebSearch
    tags: [claude-code, claude-code.web]
    resource: web
    side_effect: Sends the query {query} to a search engine
    arguments: &any {additionalProperties: true}

  - name: Agent
    tags: [claude-code, claude-code.agent]
    resource: conversation
    side_effect: Starts a sub-agent, whose tools Sayso judges in this same session
    arguments:
      additionalProperties: true
      not: {required: [isolation]}    # it would make a worktree, or run where this hook is not

  # These change only the conversation.
  - &conversation
    name: TodoWrite
    effect: read
    tags: [claude-code, claude-code.conversation]
    resource: conversation
    side_effect: Acts on the conversation alone
    arguments: *any
  - {<<: *conversation, name: AskUserQuestion}
  - {<<: *conversation, name: EnterPlanMode}
  - {<<: *conversation, name: ExitPlanMode}
  - {<<: *conversation, name: TaskCreate}
  - {<<: *conversation, name: TaskGet}
  - {<<: *conversation, name: TaskList}
  - {<<: *conversation, name: TaskStop}
  - {<<: *conversation, name: TaskUpdate}
  - {<<: *conversation, name: ToolSearch}
---
# Claude Code reads one project freely, and asks its user before it edits, runs or fetches anything.
# sayso apply operations.yaml gateway.yaml

users:
  - {name: alice, groups: [engineers]}

permissions:
  - name: engineers-use-claude-code
    group: engineers
    operations: ["tag:claude-code"]
    resources: ["files/**", shell, web, "web/*", conversation]

policies:
  - name: work-on-a-project
    type: intent
    description: Read one project, and ask before changing it
    verdicts:
      tag:claude-code.read:
        - {when: &in-project "(resource + '/').startsWith('files' + session.params.project + '/')", verdict: ALLOW}
      tag:claude-code.edit:
        - {resources: ["**/.claude/**", "**/.git/**", "**/.mcp.json"], verdict: DENY, reason: These files can run code}
        - {when: *in-project, verdict: ASK}
      tag:claude-code.shell: ASK
      tag:claude-code.web: ASK
      tag:claude-code.agent: ALLOW
      tag:claude-code.conversation: ALLOW
  - name: no-env-files
    type: guardrail
    description: .env files hold secrets
    verdicts:
      tag:claude-code:
        - {resources: ["**/.env", "**/.env.*"], verdict: DENY}

agents:
  - {name: claude-code, intents: [work-on-a-project]}
