"""For the statements that every request makes. Django takes longer to write their SQL than to run it.

Only the SQL is kept, never a row. Everything off the hot path uses the ORM as it is.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import Any, TypeVar, TypeVarTuple
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Model, QuerySet, UUIDField
from django.db.models.base import ModelState

Row = TypeVar("Row")
Arguments = TypeVarTuple("Arguments")
UUIDS: Any = UUIDField()


class _Slot(Expression):
    def __init__(self, place: int) -> None:
        super().__init__()
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


def prepared(build: Callable[[*Arguments], QuerySet[Any, Row]]) -> Callable[[*Arguments], list[Row]]:
    """`build` runs once, on stand-ins for its arguments, so it may only pass them to `filter`.

    They may be text, integers or UUIDs. The rows are models, or the tuples of a `values_list`.
    """

    @cache
    def compiled() -> tuple[Any, str, Sequence[Any], Any, Callable[[Sequence[Any]], Any]]:
        slots: Any = map(_Slot, range(build.__code__.co_argcount))
        query = build(*slots).query
        compiler: Any = query.get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        converters = compiler.get_converters([column for column, _, _ in compiler.select])
        make = _maker(compiler.klass_info, compiler.select) if query.default_cols else tuple
        return compiler, sql, params, converters, make

    @wraps(build)
    def run(*arguments: *Arguments) -> list[Row]:
        compiler, sql, params, converters, make = compiled()
        database = connections[DEFAULT_DB_ALIAS]
        values: list[Any] = [
            UUIDS.get_db_prep_value(each, database) if isinstance(each, UUID) else each for each in arguments
        ]
        with database.cursor() as cursor:
            cursor.execute(sql, [values[each.place] if isinstance(each, _Slot) else each for each in params])
            rows = cursor.fetchall()
        return list(map(make, compiler.apply_converters(rows, converters)))

    return run


def _maker(table: dict[str, Any], select: list[Any]) -> Callable[[Sequence[Any]], Model | None]:
    """Turns a row into a model, with those that `select_related` has joined to it."""
    places = {select[place][0].target.attname: place for place in table["select_fields"]}
    joined = {each["field"].name: _maker(each, select) for each in table.get("related_klass_infos", ())}

    def make(row: Sequence[Any]) -> Model | None:
        if row[places["id"]] is None:
            return None
        instance: Model = object.__new__(table["model"])
        instance.__dict__ = {name: row[place] for name, place in places.items()}
        instance._state = state = ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        state.fields_cache = {name: each(row) for name, each in joined.items()}
        return instance

    return make


def insert(*rows: Model) -> int:
    """Stores new rows of one table, in order and with no signals. Gives the last one's key."""
    table = rows[0]._meta
    fields = [field for field in table.concrete_fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    slots = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(rows))
    sql = f'INSERT INTO "{table.db_table}" ({columns}) VALUES {slots} RETURNING "id"'  # noqa: S608
    return int(max(_write(sql, rows, fields))[0])


def update(row: Model, names: Iterable[str]) -> None:
    """Like `save(update_fields=names)`, but with no signals."""
    fields = [row._meta.get_field(name) for name in names]
    columns = ", ".join(f'"{field.column}" = %s' for field in fields)  # type: ignore[union-attr]
    sql = f'UPDATE "{row._meta.db_table}" SET {columns} WHERE "id" = %s RETURNING "id"'  # noqa: S608
    [_] = _write(sql, [row], [*fields, row._meta.pk])


def _write(sql: str, rows: Sequence[Model], fields: Sequence[Any]) -> list[tuple[Any, ...]]:
    database = connections[DEFAULT_DB_ALIAS]
    values = [
        field.get_db_prep_save(getattr(row, field.attname), database) for row in rows for field in fields
    ]
    with database.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())
