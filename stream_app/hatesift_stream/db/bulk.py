"""Statements about many rows. They travel as one value, since a parameter for each costs more than storing it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Table, Text, any_, bindparam, cast, column, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite

from hatesift_stream.db.schema import Json

Values = dict[str, Any]


def is_among(connection: Connection, key: ColumnElement[Any], values: Iterable[str | int]) -> ColumnElement[bool]:
    """Like `in_`, for any number of values."""
    if connection.dialect.name == "sqlite":
        elements = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
        return key.in_(select(elements.c.value))
    return key == any_(literal(list(values), postgresql.ARRAY(key.type)))


def insert_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    if rows:
        connection.execute(*inserting(connection, table, rows))


def insert_numbered(connection: Connection, table: Table, rows: Sequence[Values]) -> list[int]:
    """Gives the rows' new ids, in their order."""
    if not rows:
        return []
    statement, parameters = inserting(connection, table, rows)
    return sorted(connection.scalars(statement.returning(table.c.id), parameters))


def inserting(
    connection: Connection, table: Table, rows: Sequence[Values]
) -> tuple[sqlite.Insert | postgresql.Insert, Sequence[Values]]:
    """A statement and its parameters. All the rows must have the same columns."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table), rows
    names = tuple(rows[0])
    for name in names:
        kind = table.c[name].type
        if isinstance(kind, Json):
            rows = [row | {name: kind.process_bind_param(row[name], connection.dialect)} for row in rows]
    return _from_json(table, names), [{"rows": orjson.dumps(rows).decode()}]


@cache
def _from_json(table: Table, names: tuple[str, ...]) -> postgresql.Insert:
    records = func.json_to_recordset(cast(bindparam("rows", type_=Text), postgresql.JSON))
    columns = [column(name, table.c[name].type) for name in names]
    source = records.table_valued(*columns).render_derived(with_types=True)
    return postgresql.insert(table).from_select(names, select(source))
