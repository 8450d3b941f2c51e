# A help desk with two agents: one answers tickets, the other keeps the public help pages right.
#
#     sayso apply examples/help-desk.yaml --check     # say what would change
#     sayso apply examples/help-desk.yaml
#     sayso token ticket-bot --actor helpdesk

# Only groups and email are set here. `sayso invite NAME` prints a link that sets a password.
users:
  - {name: helpdesk} # the account that the unattended agent works for
  - {name: mira, groups: [support-leads, writers], email: mira@example.com}
  - {name: tom, groups: [support-leads]}
  - {name: jun, groups: [writers]}

# The systems that Sayso acts on. The agents never see an address or a credential.
connections:
  - name: desk
    type: http
    url: https://desk.example.com/api
    timeout: 10s
    credential: SAYSO_CREDENTIAL_DESK # this environment variable holds the Authorization header
  - name: help-pages # git brings two operations of its own: read_file and propose_patch
    type: git
    url: ssh://git@git.example.com/help-pages.git
    branch: main

# The tools. Sayso derives each resource from the arguments, so an agent cannot misname its target.
operations:
  - name: read_ticket
    description: Read a ticket and its messages
    effect: read # anything else counts as a write
    tags: [tickets]
    connection: desk
    request: GET /tickets/{ticket}
    resource: tickets/{ticket}
    side_effect: Reads ticket {ticket}
    arguments: # a JSON Schema; arguments that it does not declare are refused
      type: object
      properties:
        ticket: {type: integer}
      required: [ticket]
  - name: send_reply
    description: Answer the customer who opened a ticket
    tags: [tickets]
    connection: desk
    request: POST /tickets/{ticket}/replies
    idempotent: true # the desk honours Idempotency-Key, so Sayso may retry after a lost reply
    resource: tickets/{ticket}
    side_effect: Emails this text to the customer on ticket {ticket} # reviewers read this on the card
    arguments:
      type: object
      properties:
        ticket: {type: integer}
        text: {type: string, maxLength: 4000}
      required: [ticket, text]
  - name: issue_voucher # with no connection, Sayso decides and the agent's host runs it
    description: Make up for a mistake with a voucher
    tags: [tickets]
    resource: tickets/{ticket}
    side_effect: Issues a voucher for {euros} EUR on ticket {ticket}
    arguments:
      type: object
      properties:
        ticket: {type: integer}
        euros: {type: integer, minimum: 1}
      required: [ticket, euros]

# The most that an account may ever do. Policies only narrow it.
permissions:
  - name: helpdesk-works-on-tickets
    user: helpdesk
    operations: ["tag:tickets"]
    resources: ["tickets/*"] # * stays within one segment, ** crosses them
  - name: writers-edit-help-pages
    group: writers
    operations: [read_file, propose_patch]
    resources: [help-pages, "help-pages/**"]

policies:
  # An intent is the scope of one job. What it does not list is denied.
  - name: answer-one-ticket
    type: intent
    description: Answer the ticket that the session was opened for
    reviewers: support-leads
    ask_timeout: 30m # a card that waits longer expires
    session_timeout: 2h
    # The host opens the session with {"params": {"ticket": 4711}}, which the model cannot change.
    # The first rule that matches counts. If none does, the answer is DENY.
    verdicts:
      read_ticket:
        - {when: args.ticket == session.params.ticket, verdict: ALLOW}
      send_reply:
        - {when: args.ticket == session.params.ticket, verdict: ASK}
      issue_voucher:
        - {when: args.ticket != session.params.ticket, verdict: DENY, reason: That is another ticket}
        - {when: session.counts.issue_voucher > 0, verdict: DENY, reason: One voucher is enough}
        - {when: args.euros <= 10, verdict: ALLOW}
        - {when: args.euros <= 100, verdict: ASK}
        - {when: args.euros <= 500, verdict: ASK, quorum: 2}
  - name: correct-a-page
    type: intent
    description: Read the help pages and propose a correction
    reviewers: writers # another writer, that is: with reviewers, the actor cannot approve
    verdicts:
      read_file: ALLOW
      propose_patch: ASK

  # A guardrail holds in every session, whatever its intent. The strictest verdict wins.
  - name: leave-the-legal-pages
    type: guardrail
    description: No agent edits the terms or the privacy notice
    verdicts:
      propose_patch:
        - {resources: ["help-pages/legal/**"], verdict: DENY, reason: Only lawyers change these pages}

agents:
  - {name: ticket-bot, intent: answer-one-ticket} # pinned: its sessions start at once
  - {name: page-editor, intents: [correct-a-page]} # its actor approves the intent of each session
