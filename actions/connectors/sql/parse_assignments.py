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
        self.subqueries = self._find_subqueries()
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
            left, right = equation.this, equation.expression
            if not (isinstance(left, exp.Tuple) and right):
                yield self._name(left), self._varies(assignment), self._excluded_in(assignment)
            elif isinstance(right, exp.Tuple):
                for column, value in zip(left.expressions, right.expressions, strict=False):
                    yield self._name(column), self._varies(value), self._excluded_in(value)
            else:
                pairs = self._paired([self._name(each) for each in left.expressions], right)
                excluded = self._excluded_in(right)
                yield from ((column, varies, excluded) for column, varies in pairs)

    def _excluded_in(self, value: exp.Expr) -> set[str]:
        columns = value.find_all(exp.Column)
        return {self.outline.name_of(each.this) for each in columns if self._table_of(each) == "excluded"}

    def _table_of(self, column: exp.Expr | None) -> str:
        table = isinstance(column, exp.Column) and column.args.get("table")
        return self.outline.name_of(table) if table else ""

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
            return (
                bool(self.varying_names)
                and not isinstance(node.parent, exp.Func)
                and self._reads_a_subquery(node)
            )
        if isinstance(node, exp.Column | exp.Var):
            name = self.outline.name_of(node)
            return node.name.lower() in {"default", *functions.CLOCKS} or name in self.varying_names
        if isinstance(node, exp.Literal):
            return str(self._constant(node)).strip().lower() in functions.TIMES_BY_NAME
        return isinstance(
            node,
            exp.CurrentDate | exp.CurrentTime | exp.CurrentTimestamp | exp.Localtime | exp.Localtimestamp,
        )

    def _reads_a_subquery(self, star: exp.Star) -> bool:
        """A * over a table hands on nothing that varies."""
        subqueries = self.subqueries.get(id(star.parent_select), set())
        return table in subqueries if (table := self._table_of(star.parent)) else bool(subqueries)

    def _find_subqueries(self) -> dict[int, set[str]]:
        """By the `id` of each SELECT, the names of its sources that are no tables."""
        parts = {self._name(each.args["alias"]) for each in self.tree.find_all(exp.CTE)}
        found = defaultdict(set)
        for clause in self.tree.find_all(exp.From, exp.Join):
            source = clause.this
            is_named = isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
            if not is_named or self._name(source.this) in parts:
                found[id(clause.parent)].add(self._name(source.args.get("alias") or source))
        return found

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
        starred: dict[tuple[int, int], bool] = defaultdict(bool)
        for row in _rows(source):
            # A * stands for any number of values, so those after it are counted from the end.
            stars = [place for place, value in enumerate(row) if _is_star(value) or value is source]
            start, end = (stars[0], stars[-1] + 1) if stars else (len(row), len(row))
            for place in (*range(start), *range(end - len(row), 0)):
                if not columns or -len(columns) <= place < len(columns):
                    varies = None if self._is_null(row[place]) else self._varies(row[place])
                    yield columns[place] if columns else place, varies
            if stars:
                starred[start, end - len(row)] |= any(map(self._varies, row[start:end]))
        for (start, end), varies in starred.items():
            yield from ((column, varies) for column in (columns[start : end or None] if columns else [EVERY]))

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


def _is_star(value: exp.Expr) -> bool:
    """sqlglot's own `is_star` also holds for `(SELECT * FROM t)`, which is one value."""
    return isinstance(value, exp.Star | exp.Column | exp.Dot) and value.is_star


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
