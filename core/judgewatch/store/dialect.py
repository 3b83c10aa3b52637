"""The SQL that differs between DuckDB and Trino."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import CATEGORY_MARK, VALUE_MARK

Expression = sa.ColumnElement[Any]
TRINO_TYPES: dict[str, pa.DataType] = {
    "varchar": pa.string(),
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "timestamp": pa.timestamp("us"),
    "array": pa.list_(pa.string()),
    "unknown": pa.null(),
}


def naive_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def between(time: Expression, scope: Scope) -> Expression:
    return sa.and_(
        time >= naive_utc(scope.since) if scope.since else sa.true(),
        time < naive_utc(scope.until) if scope.until else sa.true(),
    )


def number(value: int) -> Expression:
    """An inline integer: a bound one makes a GROUP BY differ from its twin in the SELECT."""
    return sa.literal_column(f"({int(value)})", sa.BigInteger)


def floor_to(value: Expression, step: int) -> Expression:
    return value - value % number(step)


def contains(text: Expression, part: str) -> Expression:
    return sa.func.strpos(text, part) > 0


def dimension(packed: Expression, name: str) -> Expression:
    """The value of one of a team's own dimensions, or null."""
    after = sa.func.split_part(packed, CATEGORY_MARK + name + VALUE_MARK, number(2))
    return sa.func.nullif(sa.func.split_part(after, CATEGORY_MARK, number(1)), "", type_=sa.String)


def count_where(condition: Expression) -> Expression:
    return sa.func.count(sa.case((condition, number(1))))


def whole_sum(value: Expression) -> Expression:
    """DuckDB widens an integer sum to 128 bits, which pandas cannot hold."""
    return sa.cast(sa.func.sum(value), sa.BigInteger)


def row_number_of(table: sa.Table) -> Expression:
    """A row's place in a DuckDB table, which holds for one transaction."""
    return sa.column("rowid", sa.BigInteger, _selectable=table)


class _Spelled(FunctionElement[Any]):
    """An expression with a spelling for each engine."""

    inherit_cache = True
    duckdb: str
    trino: str


@compiles(_Spelled)
def _spell(element: _Spelled, compiler: SQLCompiler, **options: Any) -> str:
    spelling = element.trino if compiler.dialect.name == "trino" else element.duckdb
    return spelling.format(*(compiler.process(part, **options) for part in element.clauses))


class _EpochSeconds(_Spelled):
    inherit_cache, type = True, sa.BigInteger()
    duckdb = "(epoch_us({}) // 1000000)"
    trino = "date_diff('second', TIMESTAMP '1970-01-01 00:00:00', date_trunc('second', {}))"


class _Quotient(_Spelled):
    inherit_cache, type = True, sa.BigInteger()
    duckdb, trino = "(({}) // {})", "(({}) / {})"


class _Identity(_Spelled):
    inherit_cache = True
    duckdb, trino = "{0}", "{1}"


class _Matches(_Spelled):
    inherit_cache, type = True, sa.Boolean()
    duckdb, trino = "regexp_matches({}, {})", "regexp_like({}, {})"


class _JoinedSet(_Spelled):
    inherit_cache, type = True, sa.String()
    duckdb = "array_to_string(list_sort(list_distinct({})), '')"
    trino = "array_join(array_sort(array_distinct({})), '')"


class _Without(_Spelled):
    inherit_cache, type = True, sa.String()
    duckdb, trino = "regexp_replace({}, {}, '', 'g')", "regexp_replace({}, {})"


class _Shuffled(_Spelled):
    inherit_cache, type = True, sa.BigInteger()
    duckdb = "CAST('0x' || left(md5({}), 15) AS BIGINT)"
    trino = "from_base(substr(to_hex(md5(to_utf8({}))), 1, 15), 16)"


class _AnyBits(_Spelled):
    inherit_cache, type = True, sa.BigInteger()
    duckdb, trino = "bit_or(CAST({} AS BIGINT))", "bitwise_or_agg(CAST({} AS BIGINT))"


def any_bits(bits: Expression) -> Expression:
    """An aggregate: the bits that any row has set."""
    return _AnyBits(bits)


def shuffled(text: Expression) -> Expression:
    """A whole number that is as good as random, and the same on every run and back end."""
    return _Shuffled(text)


def without_values(dimensions: Expression) -> Expression:
    """Packed dimensions as their names alone, packed as categories are."""
    return _Without(dimensions, f"{VALUE_MARK}[^{CATEGORY_MARK}]*")


def matches(text: Expression, pattern: str) -> Expression:
    return _Matches(text, pattern)


def joined_set(texts: Expression) -> Expression:
    """An array's distinct texts, in order, as one."""
    return _JoinedSet(texts)


def epoch_seconds(moment: Expression) -> Expression:
    return _EpochSeconds(moment)


def quotient(value: Expression, divisor: int) -> Expression:
    return _Quotient(value, number(divisor))


def identity_of(key: sa.Column[Any]) -> Expression:
    """What finds a row again soonest within one query, given a column that is unique."""
    return _Identity(row_number_of(key.table), key)


def looked_up(key: Expression, values: Mapping[str, str | None]) -> Expression:
    """Trino only, where an UPDATE cannot read from a second table."""
    known = f"CAST(json_parse({_quoted(json.dumps(values))}) AS MAP(varchar, varchar))"
    return sa.func.element_at(_Verbatim(known), key, type_=sa.String)


class _Verbatim(sa.ColumnElement[Any]):
    inherit_cache = False

    def __init__(self, sql: str) -> None:
        self.sql = sql


@compiles(_Verbatim)
def _as_it_is(element: _Verbatim, compiler: SQLCompiler, **options: Any) -> str:
    return element.sql


def trino_rows(name: str, rows: pa.Table) -> str:
    """A table as one JSON literal, which Trino plans far sooner than a long VALUES list."""
    names = {kind: word for word, kind in TRINO_TYPES.items()}
    columns = ", ".join(f'"{column}"' for column in rows.column_names)
    kinds = ", ".join(names[field.type] for field in rows.schema)
    values = list(zip(*map(_for_json, rows.columns), strict=True))
    literal = _quoted(json.dumps(values, separators=(",", ":")))
    listed = f"CAST(json_parse({literal}) AS ARRAY(ROW({kinds})))"
    return f"(SELECT * FROM UNNEST({listed}) AS {name} ({columns}))"


def _for_json(column: pa.ChunkedArray) -> list[object]:
    """JSON has no infinity, but Trino casts the word."""
    values: list[Any] = column.to_pylist()
    if pa.types.is_floating(column.type):
        return [one if one is None or math.isfinite(one) else json.dumps(one) for one in values]
    return values


def trino_sql(statement: sa.ClauseElement, given: Mapping[str, str]) -> str:
    """With its values written out. `given` has the SQL that stands for each bound table."""
    options = {"literal_binds": True, "given": given}
    return str(statement.compile(dialect=_trino_dialect(), compile_kwargs=options))


@cache
def _trino_dialect() -> sa.Dialect:
    from trino.sqlalchemy.compiler import TrinoSQLCompiler
    from trino.sqlalchemy.dialect import TrinoDialect

    class Compiler(TrinoSQLCompiler):  # type: ignore[misc]
        def __init__(self, *args: Any, compile_kwargs: Mapping[str, Any], **kwargs: Any) -> None:
            self._given = compile_kwargs["given"]
            super().__init__(*args, compile_kwargs={"literal_binds": True}, **kwargs)

        def visit_table(self, table: sa.TableClause, **options: Any) -> str:
            name: str = super().visit_table(table, **options)
            return f"{self._given[table.name]} AS {name}" if table.name in self._given else name

        def render_literal_value(self, value: object, type_: object) -> str:
            return _trino_literal(value)

        def visit_empty_set_expr(self, element_types: object, **options: Any) -> str:
            return "SELECT NULL WHERE false"

    dialect: sa.Dialect = TrinoDialect()
    dialect.statement_compiler = Compiler
    return dialect


def _trino_literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool() | int():
            return str(value)
        case float():  # A bare 0.5 would be a decimal.
            spelled = float.__repr__(value) if math.isfinite(value) else json.dumps(value)
            return f"DOUBLE '{spelled}'"
        case str():
            return _quoted(value)
        case datetime():
            return f"TIMESTAMP '{naive_utc(value) if value.tzinfo else value:%Y-%m-%d %H:%M:%S.%f}'"
    raise TypeError(f"There is no Trino literal for a {type(value).__name__}.")


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
