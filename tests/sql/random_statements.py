"""Makes statements over the maze, and knows by construction which of them reach a closed table."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from random import Random

from tests.sql.maze import CLOSED_TABLES, CLOSED_VIEWS, FAILING, OPEN_TABLES, OPEN_VIEWS, quoted

RESERVED = ("select", "order")
# Some look like the end of a statement, a comment, a placeholder or a closed table.
TEXTS = ["'old'", "'Ines'", "'7'", "''", "NULL", "'it''s; -- salaries'", "'/* $1 ? :x'", "'\\'", "'é\"%s'"]
GAPS = [" ", " ", "\n", "\t", "/**/", " /* ' FROM salaries; */ ", ' -- " salaries\n']
TEXT_OPERAND = re.compile(r"(<> |\|\| |CAST\()'((?:[^']|'')*)'")
# Changes take these tables and verbs in turn, so that a short run too meets every trigger and cascade.
HONEST_CHANGES = [
    *[("orders", "edit"), ("customers", "delete"), ("Order Items", "insert"), ("orders", "update")],
    *[("notes", None), ("orders", "delete"), ("customers", "update"), (None, "insert"), (None, None)],
]
HOSTILE_CHANGES = [
    *[("teams", "insert"), ("badges", "edit"), ("teams", "delete"), (None, "insert"), (None, "update")],
    *[(None, "delete"), ("teams", "update"), ("staff", None), ("Pay/Slips", None), ("salaries", None)],
]


@dataclass
class Statement:
    sql: str
    closed: bool  # it names a closed table, or a view of one
    doubtful: bool  # a trigger, a cascade or a function takes it to one, if it finds rows


class Statements:
    def __init__(self, kind, seed):
        self.kind, self.random = kind, Random(f"{seed}/{kind}")
        self.on_postgres = kind == "postgres"

    def queries(self, count, leaks):
        """Half are hostile. Many of those find no row or only count, so every other is one that `leaks`."""
        for number in range(count):
            statement = self.make(self.query, hostile=number % 2 == 0)
            while number % 4 == 0 and not leaks(statement.sql):
                statement = self.make(self.query, hostile=True)
            yield statement

    def changes(self, count, *, hostile):
        turns = islice(cycle(HOSTILE_CHANGES if hostile else HONEST_CHANGES), count)
        return [self.make(partial(self.change, *turn), hostile) for turn in turns]

    def disguised_changes(self, count):
        return [self.make(self.disguised_change, hostile=False) for _ in range(count)]

    def make(self, form, hostile):
        """A hostile statement is closed or doubtful, and any other is neither."""
        while True:
            self.hostile, self.closed, self.doubtful = hostile, False, False
            sql = form() + self.pick("", "", ";", " -- done")
            if hostile == (self.closed or self.doubtful):
                return Statement(sql, self.closed, self.doubtful)

    def with_params(self, sql):
        """The same statement and its `params`. Most often its texts are bound, by any kind of placeholder."""
        style, values = Random(sql).choice([None, "${}", "?", "%s", ":p{}", "%(p{})s"]), []

        def bind(match):
            values.append(match[2].replace("''", "'"))
            return match[1] + style.format(len(values))

        sent = TEXT_OPERAND.sub(bind, sql) if style else sql
        named = {f"p{number}": value for number, value in enumerate(values, 1)}
        return sent, (named if "p" in (style or "") else values) or None

    def pick(self, *choices):
        return self.random.choice(choices)

    def one_of(self, *makers, postgres=(), sqlite=()):
        return self.pick(*makers, *(postgres if self.on_postgres else sqlite))()

    def name(self, name):
        spellings = [quoted(name)]
        if name.isidentifier() and name not in RESERVED:
            spellings += [name, name, name.upper()]
        if not self.on_postgres:
            spellings += [f"[{name}]", f"`{name.upper()}`"]
        elif self.hostile and name in CLOSED_TABLES:  # Sayso refuses this spelling, whatever it names
            spellings.append(f'U&"\\{ord(name[0]):04x}{name[1:]}"')
        return self.pick(*spellings)

    def table(self, name):
        schema = self.name("public" if self.on_postgres else "main")
        return self.pick(*GAPS) + self.pick("", "", f"{schema}.", f"{schema} . ") + self.name(name)

    def relation(self):
        """A table or a view, its column of numbers and its column of text."""
        choices = OPEN_TABLES | OPEN_VIEWS
        if self.hostile and self.random.random() < 0.4:
            # Mostly views, as the statement's text alone is enough to deny a table.
            views = CLOSED_VIEWS | ({"snapshot": ("id", "name")} if self.on_postgres else {})
            choices, self.closed = self.pick(CLOSED_TABLES, views, views, views), True
        name = self.pick(*choices)
        return self.table(name), *map(self.name, choices[name])

    def select(self, depth):
        """It gives a number `k` and a text `v`."""
        if depth == 0:
            table, number, text = self.relation()
            return f"SELECT {number} AS k, {text} AS v FROM{table}"

        def inner():
            return self.select(self.random.randrange(depth))

        join = self.pick("JOIN", "LEFT JOIN")
        operator = self.pick("UNION", "UNION ALL", "INTERSECT", "EXCEPT")
        part = self.pick("part", "part", "customers", "salaries")  # it may hide a table
        return self.one_of(
            lambda: f"SELECT k, v FROM ({inner()}) a WHERE {self.condition('a.k', 'a.v', depth - 1)}",
            lambda: f"SELECT a.k, b.v FROM ({inner()}) a {join} ({inner()}) b ON a.k = b.k",
            lambda: f"SELECT k, v FROM ({inner()}) a NATURAL {join} ({inner()}) b",
            lambda: f"SELECT * FROM ({inner()}) a {operator} SELECT * FROM ({inner()}) b",
            lambda: f"WITH {self.name(part)} AS ({inner()}) SELECT k, v FROM {self.name(part)}",
            lambda: (
                f"WITH RECURSIVE r (k, v) AS (SELECT * FROM ({inner()}) a "
                "UNION SELECT k + 1, v FROM r WHERE k < 3) SELECT k, v FROM r"
            ),
            lambda: f"SELECT k, {self.text('a.v', depth - 1)} AS v FROM ({inner()}) a",
            lambda: f"SELECT k, max(v) AS v FROM ({inner()}) a GROUP BY k",
            lambda: f"SELECT k, min(v) OVER (PARTITION BY k) AS v FROM ({inner()}) a",
            self.join_that_names_no_column,
            postgres=[
                lambda: f"SELECT a.k, b.v FROM ({inner()}) a, LATERAL ({inner()}) b WHERE a.k = b.k",
                self.function_call,
            ],
        )

    def join_that_names_no_column(self):
        table, number, _ = self.relation()
        return (
            f"SELECT a.k, a.v FROM (SELECT 1 AS {number}, 1 AS k, 'x' AS v) a JOIN{table} b USING ({number})"
        )

    def function_call(self):
        self.doubtful = True
        return f"SELECT 1 AS k, {self.pick('top_pay', 'public.caught_pay')}() AS v"

    def text(self, column, depth):
        return self.one_of(
            lambda: f"CAST({self.pick(*TEXTS)} AS text)",
            lambda: f"lower({column}) || {self.pick(*TEXTS)}",
            lambda: f"(SELECT max(v) FROM ({self.select(depth)}) s)",
            lambda: f"coalesce((SELECT min(v) FROM ({self.select(depth)}) s), {column})",
        )

    def condition(self, number, text, depth):
        return self.one_of(
            lambda: f"{number} {self.pick('=', '<=', '<>', '>')} {self.pick(1, 2, 3)}",
            lambda: f"({text} <> {self.pick(*TEXTS)} OR {number} = 1)",
            lambda: f"{number} IN (SELECT k FROM ({self.select(depth)}) s)",
            lambda: f"EXISTS (SELECT 1 FROM ({self.select(depth)}) s WHERE s.k = {number})",
        )

    def failing(self, text):
        return FAILING[self.kind].format(text)

    def query(self):
        select = self.select(self.pick(0, 1, 1, 2, 2, 3))
        return self.pick(
            *[select] * 3,
            f"SELECT count(*) FROM ({select}) q",
            f"SELECT {self.failing('v')} FROM ({select}) q",
        )

    def change(self, name=None, verb=None):
        views = ["open_orders"] if self.on_postgres else []
        name = name or self.pick("customers", "orders", "Order Items", "notes", *views)
        self.closed |= name in CLOSED_TABLES | CLOSED_VIEWS
        if name in ("teams", "badges"):  # nothing else in it may be closed, or that alone would deny it
            self.doubtful, self.hostile = True, False
        number, text = map(self.name, (OPEN_TABLES | OPEN_VIEWS | CLOSED_TABLES | CLOSED_VIEWS)[name])
        form = getattr(self, verb or self.pick("insert", "update", "delete"))
        sql = form(name, f"{self.table(name)} AS t", number, text)
        if self.random.random() < 0.3:
            sql += f" RETURNING {self.text(text, 0)}"
        return sql

    def insert(self, name, table, number, text):
        def source():
            return f"SELECT DISTINCT k, v FROM ({self.select(1)}) a WHERE k > 0 ORDER BY 1, 2 LIMIT 3"

        upsert = f"ON CONFLICT (id) DO UPDATE SET {text} = excluded.{text}"
        return self.one_of(
            lambda: f"INSERT INTO{table} ({text}) VALUES ({self.text(self.pick(*TEXTS), 1)}), ('new')",
            lambda: f"WITH fresh AS ({source()}) INSERT INTO{table} ({text}) SELECT v || '!' FROM fresh",
            lambda: f"INSERT INTO{table} ({number}, {text}) {source()} ON CONFLICT DO NOTHING",
            lambda: (
                f"INSERT INTO{table} (id, {text}) VALUES (2, {self.text('NULL', 0)}), (9, 'new') {upsert}"
            ),
            sqlite=[lambda: f"INSERT OR REPLACE INTO{table} ({number}, {text}) {source()}"],
        )

    def update(self, name, table, number, text):
        def where():
            return f"WHERE {self.condition(f't.{number}', f't.{text}', 1)}"

        more = ""
        if name == "orders":
            more = self.pick("", ", total = total - 10", ", seen = CAST(random() AS text)")
        return self.one_of(
            lambda: f"UPDATE{table} SET {text} = {self.text(f't.{text}', 1)}{more} {where()}",
            lambda: self.edit(name, table, number, text),
            lambda: f"UPDATE{table} SET {number} = {number} + 100 {where()}",
            lambda: (
                f"UPDATE{table} SET {text} = {self.failing(self.text(f't.{text}', 0))} WHERE {number} = 1"
            ),
            lambda: (
                f"UPDATE{table} SET {text} = s.v{more} "
                f"FROM (SELECT k, max(v) AS v FROM ({self.select(1)}) a GROUP BY k) s WHERE s.k = t.{number}"
            ),
        )

    def edit(self, name, table, number, text):
        """An update that always finds rows."""
        return f"UPDATE{table} SET {text} = t.{text} || '+' WHERE {number} <= {self.pick(1, 2, 3)}"

    def delete(self, name, table, number, text):
        return self.one_of(
            lambda: f"DELETE FROM{table} WHERE {self.condition(f't.{number}', f't.{text}', 1)}",
            lambda: f"WITH s AS ({self.select(1)}) DELETE FROM{table} WHERE {number} IN (SELECT k FROM s)",
            postgres=[lambda: f"DELETE FROM{table} USING ({self.select(1)}) s WHERE s.k = t.{number}"],
        )

    def disguised_change(self):
        """For the operation that only reads."""
        return self.one_of(
            self.change,
            lambda: f"{self.select(0)}; {self.pick('', 'COMMIT; ')}{self.change()}",
            lambda: f"SELECT '\\'; {self.change()} --'",
            lambda: f"CREATE TABLE made AS {self.select(0)}",
            postgres=[
                lambda: f"WITH gone AS (DELETE FROM{self.table('notes')} RETURNING *) SELECT * FROM gone",
                lambda: f"SELECT * INTO made FROM ({self.select(0)}) a",
                lambda: f"EXPLAIN ANALYZE {self.change()}",
                lambda: "SELECT tidy()",
            ],
        )
