# What the `mcp` part adds to config.yaml. The benchmark fills in the echo server's address and command.
connections:
  - {name: http, type: mcp, url: $URL}
  - {name: stdio, type: mcp, command: $COMMAND}

permissions:
  - {name: echoes, group: staff, operations: ["tag:http", "tag:stdio"], resources: ["http/*", "stdio/*"]}

policies:
  - {name: echoes, type: intent, verdicts: {http_echo: ALLOW, stdio_echo: ALLOW}}

agents:
  - {name: parrot, intent: echoes}
