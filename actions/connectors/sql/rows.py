"""Collects the rows of a result, up to its limits, as JSON values that lose nothing."""

import json
import math
from collections.abc import Sequence
from typing import Any

MAX_ROWS = 1000
MAX_BYTES = 2**20  # of all rows as JSON
MAX_CELL_BYTES = 16 * 2**20  # a longer value must not reach the worker's memory
MAX_EXACT_INTEGER = 2**53 - 1  # a reader that takes JSON numbers as doubles rounds a greater one


def json_value(value: Any) -> Any:
    """What JSON has no exact form for becomes text. Bytes are spelled as in PostgreSQL: \\x00ff."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return value if abs(value) <= MAX_EXACT_INTEGER else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list | tuple):
        return [json_value(each) for each in value]
    return str(value)


class Rows:
    def __init__(self) -> None:
        self.columns: Sequence[str] = ()
        self._rows: list[list[Any]] = []
        self._bytes = 0
        self._cut = ""

    def add(self, row: Sequence[Any]) -> bool:
        """False if the row was left out, as all later ones will be."""
        if not self._cut:
            values = [json_value(value) for value in row]
            self._bytes += len(json.dumps(values, ensure_ascii=False).encode())
            if len(self._rows) == MAX_ROWS:
                self._cut = f"A result has at most {MAX_ROWS} rows. Narrow the query, or page through it."
            elif self._bytes > MAX_BYTES:
                self._cut = f"A result has at most {MAX_BYTES // 2**20} MiB. Select fewer or shorter values."
            else:
                self._rows.append(values)
        return not self._cut

    def result(self) -> dict[str, Any]:
        found = {"columns": list(self.columns), "rows": self._rows, "truncated": bool(self._cut)}
        return found | ({"note": self._cut} if self._cut else {})
