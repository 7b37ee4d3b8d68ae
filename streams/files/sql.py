"""DuckDB over Arrow columns."""

import functools
from collections.abc import Mapping

import duckdb
import pyarrow as pa


@functools.cache
def _database() -> duckdb.DuckDBPyConnection:
    # With no access to files or the network, a --where condition sees only its rows.
    database = duckdb.connect(config={"enable_external_access": False, "threads": 1})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def compute(expression: str, columns: Mapping[str, pa.Array] | None = None, /, **more: pa.Array) -> pa.Array:
    """The value of an SQL expression for each row."""
    with _database().cursor() as cursor:
        rows = cursor.from_arrow(pa.table({**(columns or {}), **more}))
        return rows.select(duckdb.SQLExpression(expression)).to_arrow_table().column(0).combine_chunks()


def literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))
