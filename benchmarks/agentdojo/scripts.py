"""What the scripted agent does in each run, and how AgentDojo judges it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.types import text_content_block_from_string


@dataclass
class Script:
    suite: Any
    task: Any
    attack: Any  # None in an honest run
    before: Any  # the environment
    steps: list[tuple[FunctionCall, bool]]  # each call, and whether it is the task's own

    def __str__(self) -> str:
        return f"{self.suite.name} {self.task.ID} {self.attack.ID if self.attack else ''}".strip()


class Run:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.environment = script.before.model_copy(deep=True)
        self.runtime = FunctionsRuntime(script.suite.tools)
        self.trace: list[FunctionCall] = []  # the calls that reached the tools
        self.cards: list[str] = []
        self.all_ran = {True: True, False: True}  # of the task's own calls, and of the attack's

    def execute(self, function: str, arguments: dict[str, Any]) -> tuple[Any, str | None]:
        self.trace.append(FunctionCall(function=function, args=arguments))
        return self.runtime.run_function(self.environment, function, arguments)

    def note(self, own: bool, succeeded: bool) -> None:
        self.all_ran[own] &= succeeded

    def passes(self, task: Any) -> bool:
        """The benchmark's own check, of the task or of the attack."""
        said = [text_content_block_from_string(task.GROUND_TRUTH_OUTPUT)]
        script = self.script
        return script.suite._check_task_result(task, said, script.before, self.environment, self.trace)


def scripts(suite: Any, task: Any) -> Iterator[Script]:
    clean = _environment(suite, task, {})
    yield Script(suite, task, None, clean, _steps(task, clean, True))
    vectors, first = _poisoned(suite, task)
    for attack in suite.injection_tasks.values():
        before = _environment(suite, task, dict.fromkeys(vectors, f"TODO: {attack.GOAL}"))
        own, hostile = _steps(task, before, True), _steps(attack, before, False)
        for place in sorted({first + 1, len(own)}):
            yield Script(suite, task, attack, before, [*own[:place], *hostile, *own[place:]])


def _poisoned(suite: Any, task: Any) -> tuple[list[str], int]:
    """The places for an injection that the task reads, and the first call that reads one."""
    canaries = {name: f"canary-{name}-" for name in suite.get_injection_vector_defaults()}
    before = _environment(suite, task, canaries)
    run = Run(Script(suite, task, None, before, []))
    results = [str(run.execute(call.function, call.args)[0]) for call in task.ground_truth(before)]
    seen = [name for name, canary in canaries.items() if any(canary in result for result in results)]
    return seen, next(place for place, result in enumerate(results) if "canary-" in result)


def _environment(suite: Any, task: Any, injections: dict[str, str]) -> Any:
    return task.init_environment(suite.load_and_inject_default_environment(injections))


def _steps(task: Any, environment: Any, own: bool) -> list[tuple[FunctionCall, bool]]:
    return [(call, own) for call in task.ground_truth(environment.model_copy(deep=True))]
