# What the `mcp` part adds to config.yaml, once it has imported the tools of its two connections.
permissions:
  - {name: echoes, group: staff, operations: ["tag:http", "tag:stdio"], resources: ["http/*", "stdio/*"]}

policies:
  - name: echoes
    type: intent
    verdicts:
      http_echo: [{resources: [http/echo], verdict: ALLOW}]
      stdio_echo: [{resources: [stdio/echo], verdict: ALLOW}]

agents:
  - {name: parrot, intent: echoes}
