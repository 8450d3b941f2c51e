"""Finds the columns that a change assigns, and whether each gets the same value every time.

This decides what the fingerprint covers. The card marks every other new value as one that may differ.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlglot import exp

from . import functions
from .outline import Outline

Column = str | int
Values = Iterator[tuple[Column, bool | None]]  # for each value, whether it varies, or None for a NULL
EVERY = "*"


def assigned_columns(outline: Outline, params: Sequence[Any]) -> dict[Column, bool]:
    values = _Values(outline, params)
    by_column: dict[Column, set[bool | None]] = defaultdict(set)
    for column, varies in values.inserted():
        by_column[column].add(varies)
    for column, varies in values.updated():
        by_column[column].add(bool(varies))
    # SQLite generates a key in the place of an inserted NULL.
    return {column: True not in each for column, each in by_column.items() if each != {None}}


class _Values:
    def __init__(self, outline: Outline, params: Sequence[Any]) -> None:
        self.outline, self.params, self.tree = outline, params, outline.tree
        self.varying_names: set[str] = set()
        # A WITH comes before what uses it, and so does a subquery when the deepest come first.
        for query in self.tree.find_all(exp.With):
            for part in query.expressions:
                self._learn_names(part)
        self._learn_names(self.tree)
        self._learn(self.inserted())  # for `excluded.column`

    def inserted(self) -> Values:
        if isinstance(self.tree, exp.Insert) and self.tree.expression:
            listed = self.tree.this.expressions or self._alias_columns(self.tree.this)
            yield from self._paired([self._name(each) for each in listed], self.tree.expression)

    def updated(self) -> Values:
        clause = self.tree if isinstance(self.tree, exp.Update) else self.tree.args.get("conflict")
        for assignment in clause.expressions if clause else ():
            # sqlglot reads `SET a = b OR c` as `(a = b) OR c`.
            equation = assignment
            while not isinstance(equation.this, exp.Column | exp.Tuple | exp.Paren | exp.Bracket):
                if not isinstance(equation := equation.this, exp.Expr):
                    return
            left = equation.this
            if isinstance(left, exp.Tuple) and equation.expression:
                yield from self._paired([self._name(each) for each in left.expressions], equation.expression)
            else:
                yield self._name(left), self._varies(assignment)

    def _is_null(self, value: exp.Expr) -> bool:
        return isinstance(value.unalias(), exp.Null) or self._constant(value.unalias()) is None

    def _varies(self, value: exp.Expr) -> bool:
        """A clock in a condition only picks rows, and other rows than were shown make a change stale."""
        nodes = value.walk(prune=lambda node: isinstance(node, exp.Where | exp.Having | exp.Order | exp.With))
        return any(map(self._varies_itself, nodes))

    def _varies_itself(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Anonymous) and (
            path := self.outline.calls.get(self.outline.index_of(node) or -1)
        ):
            return (
                path[-1] in functions.VOLATILE
                or len(node.expressions) <= functions.CLOCK_BY_DEFAULT.get(path[-1], -1)
                or not functions.is_harmless(path, self.outline.dialect)
            )
        if isinstance(node, exp.Star):
            return bool(self.varying_names) and not isinstance(node.parent, exp.Func)
        if isinstance(node, exp.Column | exp.Var):
            name = self.outline.name_of(node)
            return node.name.lower() in {"default", *functions.CLOCKS} or name in self.varying_names
        if isinstance(node, exp.Literal):
            return str(self._constant(node)).strip().lower() in functions.TIMES_BY_NAME
        return isinstance(
            node,
            exp.CurrentDate | exp.CurrentTime | exp.CurrentTimestamp | exp.Localtime | exp.Localtimestamp,
        )

    def _learn_names(self, root: exp.Expr) -> None:
        """The names under which subqueries hand on a value that varies."""
        for node in reversed(list(root.find_all(exp.Alias, exp.TableAlias))):
            if isinstance(node, exp.Alias):
                self._learn([(self.outline.name_of(node.args["alias"]), self._varies(node.this))])
            elif node.parent and node.parent is not self.tree.this:
                names = [self._name(column) for column in node.args.get("columns") or [node]]
                source = node.parent.this if isinstance(node.parent, exp.CTE) else node.parent
                self._learn(self._paired(names, source))

    def _learn(self, pairs: Iterable[tuple[Column, bool | None]]) -> None:
        self.varying_names.update([name for name, varies in pairs if varies and isinstance(name, str)])

    def _paired(self, columns: Sequence[Column], source: exp.Expr) -> Values:
        """Each column with each value that `source` gives it. With no columns, by position."""
        unpaired: list[exp.Expr] = []  # any of them may go to any column
        for row in _rows(source):
            if row == [source] or any(value.is_star for value in row):
                unpaired += row
                continue
            for column, value in zip(columns or range(len(row)), row, strict=False):
                yield column, None if self._is_null(value) else self._varies(value)
        if unpaired:
            varies = any(map(self._varies, unpaired))
            yield from ((column, varies) for column in columns or [EVERY])

    def _constant(self, node: exp.Expr) -> Any:
        """The value of a string or a parameter, and "" for anything else."""
        if not isinstance(node, exp.Literal) or (index := self.outline.index_of(node)) is None:
            return ""
        token = self.outline.tokens[index]
        return self.params[int(token.value) - 1] if token.kind == "parameter" else token.value

    def _alias_columns(self, table: exp.Expr) -> list[exp.Expr]:
        """sqlglot takes the list in `INSERT INTO t AS x (a, b)` for the alias's."""
        return list(alias.columns) if (alias := table.args.get("alias")) else []

    def _name(self, node: exp.Expr) -> str:
        return self.outline.name_of(node.find(exp.Identifier) or node)


def _rows(source: exp.Expr) -> Iterator[list[exp.Expr]]:
    waiting = [source]
    while waiting:
        node = waiting.pop()
        if isinstance(node, exp.SetOperation):
            waiting += [node.this, node.expression]
        elif isinstance(node, exp.Subquery):
            waiting.append(node.this)
        elif isinstance(node, exp.Values):
            waiting += node.expressions
        else:
            yield node.expressions if isinstance(node, exp.Select | exp.Tuple) else [node]
