"""The operations that each sql connection brings, keyed as in a configuration file."""

from intents.engine.definitions import EntryFields

from .names import PRODUCTS, Dialect
from .rows import MAX_ROWS

PLACEHOLDERS = {"postgres": "$1, $2", "sqlite": "? or $1, $2"}


def entries(connection: str, dialect: Dialect) -> list[EntryFields]:
    database = f"the {PRODUCTS[dialect]} database {connection}"
    params = f"Put values in params: a list for the placeholders {PLACEHOLDERS[dialect]}, or a map for :name."
    arguments = {
        "type": "object",
        "properties": {
            "sql": {"type": "string", "description": f"One statement, in {PRODUCTS[dialect]}'s dialect."},
            "params": {
                "anyOf": [{"type": "array", "items": {}}, {"type": "object"}, {"type": "null"}],
                "description": "The values of its placeholders.",
            },
        },
        "required": ["sql"],
    }
    return [
        {
            "name": f"{connection}_query",
            "description": f"Run one SELECT on {database}. {params} The result has the columns and at most "
            f"{MAX_ROWS} rows, and `truncated` says whether there were more. "
            f"{connection}_tables lists the tables.",
            "connection": connection,
            "effect": "read",
            "side_effect": f"Reads from the database {connection}",
            "arguments": arguments,
            "inspected": True,
        },
        {
            "name": f"{connection}_change",
            "description": f"Run one INSERT, UPDATE or DELETE on {database}, and commit it. {params} "
            "The result counts the rows inserted, updated and deleted in each table.",
            "connection": connection,
            "idempotent": True,  # a second attempt runs only once the first is proven not to have committed
            "side_effect": f"Changes rows in the database {connection}",
            "arguments": arguments,
            "inspected": True,
            "inspected_facts": {"preview": ["rows", "tables"]},
        },
        {
            "name": f"{connection}_tables",
            "description": f"List the tables and views of {database} that this session could use, "
            "with their columns and what it may do with each.",
            "connection": connection,
            "effect": "read",
            "side_effect": f"Lists the tables of the database {connection}",
            "arguments": {"type": "object", "properties": {}},
        },
    ]
