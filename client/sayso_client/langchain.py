"""LangChain and LangGraph: middleware that puts every tool call through Sayso."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command

from .actions import Action, Call, Permit
from .errors import AlreadyRan, SaysoError
from .operations import Operation, with_defaults
from .session import Session
from .words import describe, review_notes

Reply = ToolMessage | Command[Any]


class SaysoMiddleware(AgentMiddleware):
    """Gates the agent's own tools, and adds a tool for each operation that Sayso runs.

    List it last, so that no other middleware changes a call after Sayso has seen it.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        remote = [each for each in session.operations() if each.runner == "sayso"]
        # Under both names, since a stored conversation may call an operation by its own.
        self.remote = {name: each for each in remote for name in (each.name, each.tool_name)}
        self.tools = [_tool(operation) for operation in remote]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        try:
            call, action_id = self._call(request)
            if call.operation in self.remote:
                return _message(request, self.session.perform(call, action_id))
            permit = self.session.claim(call, action_id)
        except SaysoError as error:
            return _message(request, error)
        try:
            reply = handler(_approved(request, permit))
        except Exception as error:
            self.session.report(permit, error, failed=True)
            raise
        self.session.report(permit, _content(reply), failed=_failed(reply))
        return _annotated(reply, permit)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        try:
            call, action_id = self._call(request)
            if call.operation in self.remote:
                return _message(request, await self.session.aperform(call, action_id))
            permit = await self.session.aclaim(call, action_id)
        except SaysoError as error:
            return _message(request, error)
        try:
            reply = await handler(_approved(request, permit))
        except Exception as error:
            await self.session.areport(permit, error, failed=True)
            raise
        await self.session.areport(permit, _content(reply), failed=_failed(reply))
        return _annotated(reply, permit)

    def _call(self, request: ToolCallRequest) -> tuple[Call, str]:
        name, given = request.tool_call["name"], request.tool_call["args"]
        if name in self.remote:
            call = self.remote[name].call(given)
        else:
            call = Call(name, with_defaults(given, _schema(request.tool)))
        # A model may give every call the same id. With its message's id it is unique, and survives a resume.
        return call, self.session.action_id(call, _message_id(request.state), request.tool_call["id"])


def _tool(operation: Operation) -> StructuredTool:
    """It has no function: the middleware answers for it."""
    return StructuredTool(
        name=operation.tool_name, description=operation.description, args_schema=operation.schema
    )


def _schema(tool: BaseTool | None) -> dict[str, Any]:
    if tool is None:  # the model has made the name up
        return {}
    # `args` raises if a schema has no `properties`, which is how many MCP tools say that they take nothing.
    return tool.args_schema if isinstance(tool.args_schema, dict) else {"properties": tool.args}


def _message_id(state: Any) -> str | None:
    if not isinstance(state, list):
        state = state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", [])
    return next((each.id for each in reversed(state) if isinstance(each, AIMessage)), None)


def _approved(request: ToolCallRequest, permit: Permit) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": dict(permit.arguments)})


def _message(request: ToolCallRequest, outcome: Action | SaysoError) -> ToolMessage:
    call = request.tool_call
    status = "success" if isinstance(outcome, Action | AlreadyRan) else "error"
    return ToolMessage(describe(outcome), name=call["name"], tool_call_id=call["id"], status=status)


def _content(reply: Reply) -> Any:
    return reply.content if isinstance(reply, ToolMessage) else reply


def _failed(reply: Reply) -> bool:
    return isinstance(reply, ToolMessage) and reply.status == "error"


def _answers(reply: Reply) -> list[ToolMessage]:
    """A tool that gives a Command puts its answer last among the messages of the update."""
    if isinstance(reply, ToolMessage):
        return [reply]
    messages = reply.update.get("messages") if isinstance(reply.update, dict) else None
    return (
        [each for each in messages if isinstance(each, ToolMessage)][-1:]
        if isinstance(messages, list)
        else []
    )


def _annotated(reply: Reply, permit: Permit) -> Reply:
    if note := review_notes(permit.action):
        for message in _answers(reply):
            content = message.content
            message.content = f"{note}\n{content}" if isinstance(content, str) else [note, *content]
    return reply
