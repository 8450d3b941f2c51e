"""Counts the rows that a statement changes, keeps a sample and takes a fingerprint, in flat memory."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from actions.connectors.previews import ChangedRows

from .names import WRITES, TableName, Write
from .rows import json_value

SAMPLE_ROWS = 20  # for each table and verb
SAMPLE_CELL_LENGTH = 2000
# Sums of short hashes can be made to collide by whoever chooses many of the rows. Sums of these cannot.
HASH_BYTES = 256

Row = Sequence[Any]
Cause = Literal["", "cascade", "trigger"]


class TableTally:
    """The rows of one table that are inserted, or updated, or deleted.

    `assigned` tells of each column that is known to be set whether its value is the same in every run.
    The fingerprint covers every value before, which columns are `set_later`, and every value after in
    the others. It does not depend on the order of the rows. Equal values must have the same `repr`.
    """

    def __init__(
        self, columns: Sequence[str], key: Sequence[str], assigned: Mapping[str, bool], cause: Cause = ""
    ) -> None:
        self.columns, self.key, self.cause = tuple(columns), tuple(key), cause
        self.count = 0
        self.sum = 0
        self.sample: list[tuple[Row | None, Row | None]] = []
        self._repeatable = [index for index, column in enumerate(columns) if assigned.get(column)]
        self._others = [index for index, column in enumerate(columns) if not assigned.get(column)]
        self._varying = {index for index in self._others if columns[index] in assigned}
        self._set_later: set[int] = set()

    def add(self, before: Row | None, after: Row | None) -> None:
        """Each has a value for every column. An inserted row has no `before`, a deleted one no `after`."""
        self.count += 1
        covered = (before and tuple(before), after and [after[index] for index in self._repeatable])
        self.sum += int.from_bytes(hashlib.shake_128(repr(covered).encode()).digest(HASH_BYTES))
        if after:
            self._set_later.update(
                index
                for index in self._others
                if index in self._varying or after[index] != (before[index] if before else None)
            )
        if len(self.sample) < SAMPLE_ROWS:
            self.sample.append((_shown(before), _shown(after)))

    @property
    def set_later(self) -> list[str]:
        return [self.columns[index] for index in sorted(self._set_later)]


class Tally:
    def __init__(self, default_schema: str) -> None:
        self._default_schema = default_schema
        self._parts: list[tuple[str, Write, TableTally]] = []

    def include(self, table: TableName, verb: Write, part: TableTally) -> TableTally:
        """Its rows may be added before or afterwards. A table and verb may have a part for each cause."""
        self._parts.append((table.label(self._default_schema), verb, part))
        return part

    def changes(self) -> list[ChangedRows]:
        return [
            ChangedRows(
                table, verb, part.count, part.cause, part.columns, part.key, part.set_later, part.sample
            )
            for table, verb, part in self._changed()
        ]

    def counts(self) -> dict[str, Any]:
        """The fact `preview`, and the result of a change."""
        tables: dict[str, dict[str, int]] = {}
        names = dict(zip(WRITES, ("inserted", "updated", "deleted"), strict=True))
        for table, verb, part in self._changed():
            tables.setdefault(table, dict.fromkeys(names.values(), 0))[names[verb]] += part.count
        return {"rows": sum(part.count for _, _, part in self._parts), "tables": tables}

    def fingerprint(self) -> str:
        parts = [
            (table, verb, part.columns, part.set_later, part.count, part.sum)
            for table, verb, part in self._changed()
        ]
        return hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()

    def _changed(self) -> list[tuple[str, Write, TableTally]]:
        """What the statement itself changes comes first."""
        changed = [each for each in self._parts if each[2].count]
        return sorted(changed, key=lambda each: (each[2].cause, each[0], WRITES.index(each[1])))


def _shown(row: Row | None) -> Row | None:
    return row and [_shortened(json_value(value)) for value in row]


def _shortened(value: Any) -> Any:
    """With a hash, so that two long values that differ only in their ends still differ on the card."""
    if not isinstance(value, str | list) or len(text := str(value)) <= SAMPLE_CELL_LENGTH:
        return value
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text[:SAMPLE_CELL_LENGTH]}… ({len(text):,} characters in all, SHA-256 {digest}…)"
