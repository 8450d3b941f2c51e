"""An upstream MCP server, at a URL or started as a child process. Its tools are imported as operations.

The MCP SDK is slow to import and large, so `client` is loaded only when a server is first contacted.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from actions.connectors import network
from actions.connectors.base import Connector
from actions.connectors.protocol import Health, Job, Outcome, Target, Tool, Unreached
from intents.connection_types import checking
from intents.engine.definitions import ConnectionDefinition, OperationDefinition

from . import filtering


class McpConnector(Connector):
    type = "mcp"
    label = "MCP"
    article = "an"
    result_keys = ("structuredContent", "content")
    connection_keys = ("command", "stateless")
    operation_keys = ("tool",)
    imports_tools = True
    max_result_bytes = 16 * 2**20  # room for screenshots

    def resolve_paths(self, connection: ConnectionDefinition, folder: Path) -> ConnectionDefinition:
        if not connection.command:
            return connection
        directory = folder / Path(connection.directory).expanduser()
        return replace(connection, directory=str(directory.resolve()))

    def clean_connection(self, connection: ConnectionDefinition) -> ConnectionDefinition:
        with checking():
            if connection.command and (connection.url or connection.credential):
                raise ValueError("a connection with a command has no url, and takes credentials through env")
        with checking("url"):
            if connection.url:
                network.check_url(connection.url)
            elif not connection.command:
                raise ValueError("give a url, or in a file a command")
        return connection

    def clean_operation(self, operation: OperationDefinition) -> OperationDefinition:
        with checking("tool"):
            if not operation.tool:
                raise ValueError("give the tool's name on the server")
        with checking("revisioned"):
            if operation.revisioned:
                raise ValueError("MCP has no way to hold a call to a base revision")
        with checking("result"):
            filtering.check_paths(operation)
        return operation

    def keeps_state(self, connection: ConnectionDefinition) -> bool:
        return connection.per_actor or not connection.stateless

    def run(self, job: Job) -> Outcome:
        from . import client

        return client.call_tool(job)

    def filter_result(self, operation: OperationDefinition, result: Any) -> Any:
        return filtering.filtered(operation, result)

    def list_tools(self, target: Target, stderr: TextIO) -> list[Tool] | Unreached:
        from . import client

        return client.list_tools(target, stderr)

    def health(self, connection: ConnectionDefinition) -> Health:
        if not connection.command:
            return network.health_of(connection.url)
        # Starting a server could have an effect, so this only looks for the program.
        program = connection.command[0]
        if found := shutil.which(Path(connection.directory, program) if os.sep in program else program):
            return Health("ok", f"{found} is there (not started)")
        return Health("FAIL", f"There is no program {program} here.")
