"""GitHub Copilot SDK: the session's operations become tools, and every other tool has to ask Sayso.

A pre-tool hook that raises lets the tool run, while a permission handler that raises denies it. So the hook
only ever says "ask", which also brings read-only tools to the handler, and the handler does the rest.
"""

import asyncio
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from copilot import Tool, ToolInvocation, ToolResult
from copilot.rpc import PermissionDecisionApproveOnce, PermissionDecisionReject
from copilot.session_events import (
    PermissionCancelled,
    PermissionCompletedData,
    PermissionRequestCustomTool,
    PermissionRequestHook,
    PermissionRequestMcp,
    SessionEvent,
)

from .actions import Call
from .commands import FILE_ARGUMENTS, files_of
from .errors import Denied, Rejected, SaysoError
from .operations import Operation, as_arguments, with_defaults
from .patches import files_in
from .paths import MOVED, places
from .running import Running
from .searches import NotKnown, hidden_names
from .session import Session
from .words import describe, review_notes

Decision = PermissionDecisionApproveOnce | PermissionDecisionReject

ASK = {"permissionDecision": "ask", "permissionDecisionReason": "Sayso checks every tool call"}
FILES, SEARCHES = ("view", "create", "edit"), ("grep", "rg", "glob")
PLAIN_PATH = re.compile(r"[\w./-]+")


def runtime_env(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """For CopilotClient's `env`: otherwise the model's shell inherits Sayso's tokens."""
    return {name: value for name, value in base.items() if not name.startswith("SAYSO_")}


async def gated(session: Session, **options: Any) -> dict[str, Any]:
    """The keywords for `create_session` or `resume_session`: your `options`, with Sayso added."""
    operations = await session.aoperations()
    remote = [each for each in operations if each.runner == "sayso"]
    own = list(options.get("tools") or [])
    gate = Gate(session, remote, own, options.get("on_event"), operations)
    hooks = {
        "on_pre_tool_use": gate.before,
        "on_post_tool_use": gate.after,
        "on_post_tool_use_failure": gate.after,
    }
    given = options.get("hooks") or {}
    if taken := sorted((given.keys() & hooks.keys()) | (options.keys() & {"on_permission_request"})):
        raise TypeError(f"Sayso needs {', '.join(taken)} for itself.")
    if twice := sorted(gate.schemas.keys() & {*gate.remote, *(each.name for each in remote)}):
        raise TypeError(f"Sayso runs {', '.join(twice)}, so no tool of yours can have that name.")
    return {
        "enable_file_hooks": False,  # a hook file that the model wrote could answer in Sayso's place
        **options,
        "tools": [*own, *(_tool(session, operation) for operation in remote)],
        "hooks": {**given, **hooks},
        "on_permission_request": gate.decide,
        "on_event": gate.hear,
    }


def _tool(session: Session, operation: Operation) -> Tool:
    async def handle(invocation: ToolInvocation) -> ToolResult:
        try:
            call = operation.call({} if invocation.arguments is None else invocation.arguments)
            # The runtime makes the request id, and keeps it over a resume. The call id is the model's.
            action_id = invocation.request_id and session.action_id(call, invocation.request_id)
            return ToolResult(describe(await session.aperform(call, action_id)))
        except SaysoError as error:
            # Never "rejected", which ends the turn before the model has heard the reason.
            return ToolResult(
                describe(error), "denied" if isinstance(error, Denied | Rejected) else "failure"
            )

    # The runtime has an unlisted `read_file` of its own, which would otherwise take the call, ungated.
    options: dict[str, Any] = {"overrides_built_in_tool": True, "skip_permission": True}
    return Tool(operation.tool_name, operation.description, handle, operation.schema, **options)


class Gate:
    def __init__(
        self,
        session: Session,
        remote: list[Operation],
        own: list[Tool],
        on_event: Callable[[SessionEvent], object] | None,
        operations: Sequence[Operation] = (),
    ) -> None:
        self.session, self.on_event = session, on_event
        self.remote = {operation.tool_name for operation in remote}
        self.schemas = {tool.name: tool.parameters or {} for tool in own}
        self.declared = {each.name: each.arguments.get("properties", {}) for each in operations}
        self.folder = ""
        self.running = Running()
        self.waiting: dict[asyncio.Task[Any], str | None] = {}

    def before(self, hook: Mapping[str, Any], _: object) -> dict[str, str] | None:
        self.folder = hook.get("workingDirectory", "")
        return None if hook.get("toolName") in self.remote else ASK

    async def decide(self, request: object, _: object) -> Decision:
        if isinstance(request, PermissionRequestHook):
            task = asyncio.create_task(self._claim(request.tool_name, request.tool_args))
            self.waiting[task] = request.tool_call_id
            task.add_done_callback(self.waiting.pop)
            return await task
        # The runtime asks a second time about custom and MCP tools.
        if isinstance(request, PermissionRequestCustomTool | PermissionRequestMcp) and self.running.holds(
            request.tool_name, request.args
        ):
            return PermissionDecisionApproveOnce()
        return PermissionDecisionReject(feedback="Sayso has not been asked about this, so it is denied.")

    async def _claim(self, tool: str, given: Any) -> Decision:
        try:
            # The handler cannot change a tool's arguments, and no request comes twice.
            arguments = self._arguments(tool, given)
            found = await asyncio.to_thread(self._files_read, tool, arguments)
            permit = await self.session.aclaim(Call(tool, {**arguments, **found}), amendable=False)
            try:
                if self._arguments(tool, given) != arguments:  # a link moved while the card waited
                    raise Denied("resource_mismatch", MOVED)
            except Exception as error:
                await self.session.areport(permit, error, no_effect=True)
                raise
        except SaysoError as error:
            return PermissionDecisionReject(feedback=describe(error))
        self.running.add(tool, given, permit)
        return PermissionDecisionApproveOnce()

    def _arguments(self, tool: str, given: Any) -> dict[str, Any]:
        if tool == "apply_patch" and self._declares(tool, "realPaths"):
            real = {place for name in files_in(given) for place in places(Path(self.folder, name))}
            return {"input": given, "realPaths": _as_resources(real)}
        if not isinstance(given, dict):
            return as_arguments(given)
        if tool in self.schemas:
            return with_defaults(given, self.schemas[tool])
        if tool not in ("bash", *FILES, *SEARCHES):
            return given
        # The model cannot supply what `_files_read` adds.
        arguments = {name: value for name, value in given.items() if name not in FILE_ARGUMENTS}
        if tool == "bash":
            return arguments
        return {**arguments, "realPaths": _real_paths(tool, given, Path(self.folder))}

    def _declares(self, tool: str, argument: str) -> bool:
        """Some arguments go only to an operation that declares them, since another might refuse them."""
        return tool not in self.schemas and argument in self.declared.get(tool, {})

    def _files_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        # A shell that the model names again may be in another folder by now.
        if tool == "bash" and self._declares(tool, "reaches") and "shellId" not in arguments:
            found = files_of(arguments.get("command"), Path(self.folder))
        elif tool in ("grep", "rg") and self._declares(tool, "hiddenNames") and "realPaths" in arguments:
            folders = [Path("/", path) for path in arguments["realPaths"]]
            globs = [str(arguments["glob"])] if arguments.get("glob") else []
            with suppress(NotKnown, OSError):
                found = {"hiddenNames": sorted(hidden_names(folders, globs, obeys_gitignore=True))}
        return {name: value for name, value in found.items() if self._declares(tool, name)}

    async def after(self, hook: Mapping[str, Any], _: object) -> dict[str, str] | None:
        if permit := self.running.take(hook["toolName"], hook["toolArgs"]):
            result = hook.get("toolResult") or {}
            failed = result.get("resultType") != "success"
            await self.session.areport(
                permit, result.get("textResultForLlm", hook.get("error")), failed=failed
            )
            if notes := review_notes(permit.action):
                return {"additionalContext": notes}
        return None

    def hear(self, event: SessionEvent) -> None:
        # After an abort the SDK cancels tool handlers, but leaves permission handlers waiting.
        if isinstance(event.data, PermissionCompletedData) and isinstance(
            event.data.result, PermissionCancelled
        ):
            for task, call_id in self.waiting.items():
                if call_id == event.data.tool_call_id:
                    task.cancel()
        if self.on_event:
            self.on_event(event)


def _real_paths(tool: str, given: dict[str, Any], folder: Path) -> list[str]:
    """With links and `..` resolved, and without the first slash, so that each can fill a resource."""
    named = [given.get("path")]
    if tool in SEARCHES:  # they list only `paths`, but take `path` too. A pattern only filters
        paths = given.get("paths") or given.get("path") or "."
        named = [*(paths if isinstance(paths, list) else [paths]), *filter(None, named)]
    real: set[Path] = set()
    for path in named:
        if not isinstance(path, str) or "\0" in path or path.startswith("~"):
            raise Denied("invalid_resource", "Give each path as plain text, without `~`.")
        found = places(folder / path)
        # A search takes a path that is not there for several, with spaces between them.
        if tool in SEARCHES and not PLAIN_PATH.fullmatch(path) and not all(map(os.path.exists, found)):
            raise Denied("invalid_resource", "One of the paths does not exist. Give several as a list.")
        real |= found
    return _as_resources(real)


def _as_resources(real: set[Path]) -> list[str]:
    return sorted(place.as_posix().lstrip("/") for place in real)
