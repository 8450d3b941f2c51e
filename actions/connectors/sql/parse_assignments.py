"""Finds the columns that a change assigns, and whether each gets the same value every time.

This decides what the fingerprint covers. The card marks every other new value as one that may differ.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlglot import exp

from . import functions
from .assigned import EVERY, Assigned, Column
from .outline import Outline

Values = Iterator[tuple[Column, bool | None]]  # for each value, whether it varies, or None for a NULL


def assigned_columns(outline: Outline, params: Sequence[Any]) -> Assigned:
    values = _Values(outline, params)
    inserted: dict[Column, set[bool | None]] = defaultdict(set)
    for column, varies in values.inserted():
        inserted[column].add(varies)
    updated: dict[Column, bool] = {}
    excluded: dict[Column, set[str]] = {}
    for column, varies, names in values.updated():
        updated[column], excluded[column] = updated.get(column, True) and not varies, names
    return Assigned(
        {column: None if each == {None} else True not in each for column, each in inserted.items()},
        updated,
        excluded,
    )


class _Values:
    def __init__(self, outline: Outline, params: Sequence[Any]) -> None:
        self.outline, self.params, self.tree = outline, params, outline.tree
        self.varying_names: set[str] = set()
        source = self.tree.expression if isinstance(self.tree, exp.Insert) else None
        self.inserted_values = {id(value) for row in _rows(source) for value in row} if source else set()
        # A WITH comes before what uses it, and so does a subquery when the deepest come first.
        for query in self.tree.find_all(exp.With):
            for part in query.expressions:
                self._learn_names(part)
        self._learn_names(self.tree)

    def inserted(self) -> Values:
        if isinstance(self.tree, exp.Insert) and self.tree.expression:
            listed = self.tree.this.expressions or self._alias_columns(self.tree.this)
            yield from self._paired([self._name(each) for each in listed], self.tree.expression)

    def updated(self) -> Iterator[tuple[Column, bool | None, set[str]]]:
        """Also gives the names that the assignment reads as `excluded.name`."""
        clause = self.tree if isinstance(self.tree, exp.Update) else self.tree.args.get("conflict")
        for assignment in clause.expressions if clause else ():
            # sqlglot reads `SET a = b OR c` as `(a = b) OR c`.
            equation = assignment
            while not isinstance(equation.this, exp.Column | exp.Tuple | exp.Paren | exp.Bracket):
                if not isinstance(equation := equation.this, exp.Expr):
                    return
            left, read = equation.this, assignment.find_all(exp.Column)
            excluded = {self.outline.name_of(each.this) for each in read if each.table.lower() == "excluded"}
            if isinstance(left, exp.Tuple) and equation.expression:
                pairs = self._paired([self._name(each) for each in left.expressions], equation.expression)
                yield from ((column, varies, excluded) for column, varies in pairs)
            else:
                yield self._name(left), self._varies(assignment), excluded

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
                if id(node) not in self.inserted_values:  # whose names nothing can read
                    self._learn([(self.outline.name_of(node.args["alias"]), self._varies(node.this))])
            elif node.parent and node.parent is not self.tree.this:
                names = [self._name(column) for column in node.args.get("columns") or [node]]
                query = node.parent.this if isinstance(node.parent, exp.CTE) else node.parent
                self._learn(self._paired(names, query))

    def _learn(self, pairs: Iterable[tuple[Column, bool | None]]) -> None:
        self.varying_names.update([name for name, varies in pairs if varies and isinstance(name, str)])

    def _paired(self, columns: Sequence[Column], source: exp.Expr) -> Values:
        """Each column with each value that `source` gives it. With no columns, by position."""
        for row in _rows(source):
            # A * stands for any number of values, so those after it are counted from the end.
            stars = [place for place, value in enumerate(row) if value.is_star or value is source]
            start, end = (stars[0], stars[-1] + 1) if stars else (len(row), len(row))
            for place in (*range(start), *range(end - len(row), 0)):
                if not columns or -len(columns) <= place < len(columns):
                    varies = None if self._is_null(row[place]) else self._varies(row[place])
                    yield columns[place] if columns else place, varies
            if stars:
                varies = any(map(self._varies, row[start:end]))
                between = columns[start : end - len(row) or None] if columns else [EVERY]
                yield from ((column, varies) for column in between)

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
