# Claude Code's built-in tools, as operations that the caller runs. They allow nothing by themselves.
# `touches`, `own`, `cwd`, `reaches` and `hiddenNames` come from the hook, never from the model.
# It adds the last two and `own` only where they are declared.
# Claude Code checks its own arguments and adds new ones often, so these schemas let others through to the card.

operations:
  - name: Read
    effect: read
    tags: [claude-code, claude-code.read]
    resource: "{touches*}"
    side_effect: Reads {file_path}
    arguments: &touching
      properties: {touches: &names {type: array, items: {type: string}}, own: *names}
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
      properties: {command: {type: string}, cwd: {type: string}, own: *names, reaches: *names, hiddenNames: *names}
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
      properties: {isolation: {enum: [worktree]}}    # a remote agent would run where this hook is not
  - name: Skill
    tags: [claude-code, claude-code.skill]
    resource: conversation
    side_effect: Loads the instructions of a skill
    arguments: *any

  - name: EnterWorktree
    tags: [claude-code, claude-code.worktree]
    resource: worktrees
    side_effect: Makes a git worktree and a branch, or moves to the worktree at `path`
    arguments: *any
  - name: ExitWorktree
    tags: [claude-code, claude-code.worktree]
    resource: worktrees
    side_effect: Leaves the worktree. The action `remove` deletes it and its branch
    arguments: *any

  # The hook cannot tell what these touch.
  - &other
    name: Monitor
    tags: [claude-code, claude-code.other]
    resource: other
    side_effect: Runs a shell command with all of the user's rights, or opens a WebSocket
    arguments: *any
  - {<<: *other, name: Workflow, side_effect: Runs a script that starts sub-agents}
  - {<<: *other, name: SendMessage, side_effect: "Sends a message to another agent, perhaps outside this session"}
  - {<<: *other, name: CronCreate, side_effect: "Schedules a prompt, perhaps for after this session"}
  - {<<: *other, name: CronDelete, side_effect: Removes a scheduled prompt}
  - {<<: *other, name: RemoteTrigger, side_effect: Manages agents that run where this hook is not}
  - {<<: *other, name: PushNotification, side_effect: Sends the user a notification}
  - {<<: *other, name: Artifact, side_effect: Publishes a file or works on a published one}
  - {<<: *other, name: ListMcpResourcesTool, side_effect: Lists the resources of MCP servers}
  - {<<: *other, name: ReadMcpResourceTool, side_effect: Reads a resource of an MCP server}

  # These change only the conversation.
  - &conversation
    name: TodoWrite
    effect: read
    tags: [claude-code, claude-code.conversation]
    resource: conversation
    side_effect: Acts on the conversation alone
    arguments: *any
  - {<<: *conversation, name: AskUserQuestion}
  - {<<: *conversation, name: CronList}
  - {<<: *conversation, name: EnterPlanMode}
  - {<<: *conversation, name: ExitPlanMode}
  - {<<: *conversation, name: ListAgents}
  - {<<: *conversation, name: ReportFindings}
  - {<<: *conversation, name: ScheduleWakeup}
  - {<<: *conversation, name: TaskCreate}
  - {<<: *conversation, name: TaskGet}
  - {<<: *conversation, name: TaskList}
  - {<<: *conversation, name: TaskStop}
  - {<<: *conversation, name: TaskUpdate}
  - {<<: *conversation, name: ToolSearch}
