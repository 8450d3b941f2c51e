"""OpenAI Agents: a guardrail on your own function tools, and tools for the operations that Sayso runs."""

import copy
import json
from typing import Any
from weakref import WeakKeyDictionary

from agents import FunctionTool, ToolGuardrailFunctionOutput, ToolInputGuardrail, ToolInputGuardrailData
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from .actions import Call, Permit
from .errors import Refused, SaysoError
from .operations import Operation, with_defaults
from .session import Session
from .words import describe, review_notes


async def sayso_tools(session: Session, *own: FunctionTool) -> list[FunctionTool]:
    """The tools to give an agent: `own` behind the guardrail, and those that Sayso runs."""
    remote = [_remote(session, each) for each in await session.aoperations() if each.runner == "sayso"]
    return [*remote, *(guard(session, tool) for tool in own)]


def guard(session: Session, tool: FunctionTool) -> FunctionTool:
    """A copy of `tool` that runs only when Sayso says so."""
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"Only a function tool can be guarded, and this is a {type(tool).__name__}.")
    permits: WeakKeyDictionary[ToolContext[Any], Permit] = WeakKeyDictionary()
    # The SDK turns a tool's exception into an ordinary result, which would be reported as a success.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def check(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        try:
            call = Call(tool.name, with_defaults(_parse(context.tool_arguments), tool.params_json_schema))
            permits[context] = await session.aclaim(call, _action_id(session, call, context))
        except SaysoError as error:
            return ToolGuardrailFunctionOutput.reject_content(describe(error))
        return ToolGuardrailFunctionOutput.allow()

    async def invoke(context: ToolContext[Any], _: str) -> Any:
        if not (permit := permits.pop(context, None)):
            raise Refused("not_checked", f"{tool.name} was invoked without its Sayso guardrail.")
        context.tool_arguments = json.dumps(permit.arguments)
        try:
            result = await raising.on_invoke_tool(context, context.tool_arguments)
        except Exception as error:
            await session.areport(permit, error, failed=True)
            result = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
            if result is None:
                raise
        else:
            await session.areport(permit, result)
        note = review_notes(permit.action)
        # An output schema leaves no room for a note.
        return _annotated(result, note) if note and not getattr(tool, "output_json_schema", None) else result

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    # Last, so that no other guardrail can stop a call that has been claimed.
    guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(check, "sayso")]
    return guarded


def _annotated(result: Any, note: str) -> Any:
    """The SDK gives a model text, images and files as they are, and anything else as `str` spells it."""
    parts = list(result) if isinstance(result, list | tuple) else [result]
    kinds = [each.get("type") if isinstance(each, dict) else getattr(each, "type", None) for each in parts]
    if kinds and all(kind in ("text", "image", "file") for kind in kinds):
        return [{"type": "text", "text": note}, *parts]
    return f"{note}\n{result}"


def _remote(session: Session, operation: Operation) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        try:
            call = operation.call(_parse(arguments))
            return describe(await session.aperform(call, _action_id(session, call, context)))
        except SaysoError as error:
            return describe(error)

    return FunctionTool(
        operation.tool_name, operation.description, operation.schema, invoke, strict_json_schema=False
    )


def _action_id(session: Session, call: Call, context: ToolContext[Any]) -> str:
    # A model may reuse a call id in a later run. With the id of the response that made the call (the item's
    # own in the Responses API) it is unique, and survives a resume.
    item = context.tool_call
    response_id = (getattr(item, "provider_data", None) or {}).get("response_id")
    return session.action_id(call, response_id, item and item.id, context.tool_call_id)


def _parse(text: str) -> dict[str, Any]:
    try:
        if isinstance(arguments := json.loads(text or "{}"), dict):
            return arguments
    except (ValueError, RecursionError):
        pass
    raise Refused("invalid_arguments", "The arguments must be a JSON object.")
