# Puts Playwright's MCP server behind Sayso. Apply it, then run `sayso import-tools browser`.
# It needs Chromium, and the program playwright-mcp from the npm package @playwright/mcp.

users:
  - {name: alice}

connections:
  - name: browser
    type: mcp
    # With --isolated, each session's browser has a profile of its own.
    command: [playwright-mcp, --isolated, --headless, --executable-path, /usr/bin/chromium]

permissions:
  - {name: alice-browses, user: alice, operations: ["tag:browser"], resources: ["browser/*"]}

policies:
  - name: browse
    type: intent
    description: Read pages, and ask before each click
    verdicts:
      browser_browser_navigate: ALLOW
      browser_browser_snapshot: ALLOW
      browser_browser_click: ASK

agents:
  - {name: surfer, intent: browse}
