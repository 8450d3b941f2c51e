# An Omnigent agent whose every tool call goes to Sayso. Install sayso-client beside Omnigent, apply
# ../agents/gateway.yaml, set SAYSO_AGENT_TOKEN, and run: omnigent server --agent examples/omnigent
spec_version: 1
name: support
instructions: Settle the customer's complaint.
executor:
  type: omnigent
  config: {harness: openai-agents}
guardrails:
  policies:
    sayso: # last, so that no other policy changes or stops a call after Sayso has allowed it
      type: function
      function:
        path: sayso_client.omnigent.policy
        arguments: {timeout: 600}
