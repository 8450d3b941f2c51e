"""The columns that a change assigns, and whether each is repeatable: the same value in every run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .names import Write

# An INSERT with no list of columns has positions: from 0, from -1 after a *, and EVERY for what a * fills.
Column = str | int
EVERY = "*"


@dataclass(frozen=True)
class Assigned:
    inserted: Mapping[Column, bool | None] = field(default_factory=dict)  # None for a NULL
    updated: Mapping[Column, bool] = field(default_factory=dict)
    excluded: Mapping[Column, Collection[str]] = field(default_factory=dict)  # what an upsert's SET reads

    def of_rows(
        self, verb: Write, columns: Sequence[str], defaulted: Collection[str] = ()
    ) -> dict[str, bool]:
        """For the rows that get this verb. `columns` are in the order in which an INSERT fills them.

        `defaulted` are those that a * may leave to a default that is not repeatable.
        """
        inserted = self._inserted_by_name(columns, defaulted)
        if verb == "insert" and inserted:
            # SQLite generates a key in the place of an inserted NULL.
            return {column: repeatable for column, repeatable in inserted.items() if repeatable is not None}
        return {
            column: self.updated[column]
            and all(inserted.get(read, False) is not False for read in self.excluded[column])
            for column in columns
            if column in self.updated
        }

    def _inserted_by_name(self, columns: Sequence[str], defaulted: Collection[str]) -> dict[str, bool | None]:
        found: dict[str, bool | None] = {}
        for position, column in enumerate(columns):
            keys: list[Column] = [column, position, position - len(columns)]
            if given := [self.inserted[key] for key in keys if key in self.inserted]:
                found[column] = False if False in given else given[0]
            elif EVERY in self.inserted and not (position and column in defaulted):
                found[column] = self.inserted[EVERY]
        return found
