from concurrent.futures import ThreadPoolExecutor

from tests.claude_code.events import after, before, event
from tests.client.drivers.base import Driver
from tests.harness.commands import client_environment


class ClaudeCode(Driver):
    own_answer = "deny"  # of Claude Code's prompt, if the hook decides nothing

    def start(self):
        folder = self.request.getfixturevalue("tmp_path")
        self.env = client_environment(folder, SAYSO_URL=self.url, SAYSO_SESSION_TOKEN=self.token)

    def use(self, sent):
        answer = before(self.env, sent, "--patience", self.patience)
        if answer.get("permissionDecision", self.own_answer) != "allow":
            return answer["permissionDecisionReason"]
        arguments = answer.get("updatedInput", sent["tool_input"])
        result = self.pay(**arguments)
        after(self.env, sent, tool_input=arguments, tool_response=result)
        return f"{answer.get('additionalContext', '')}\n{result}"

    def use_all(self, events):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.use, events))

    def turn(self, *calls):
        return self.use_all([event(self.operation, arguments) for arguments in calls])

    def replay(self, *calls):
        events = [event(self.operation, arguments) for arguments in calls]
        self.use_all(events)
        return self.use_all(events)
