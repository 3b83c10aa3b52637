"""Inserts Arrow rows through a view and a statement that outlast the commit.

Making both anew each time would be a third of a small commit.
"""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from duckdb_engine import Dialect

# With RETURNING, DuckDB appends on one thread. Its parallel way copies such batches twice.
_SERIAL_ROWS = range(1000, 100_000)
Statement = Callable[[sa.TableClause], sa.Insert]  # Given the view that holds the rows.


class Feed:
    """One connection's way to run one insert, on rows of one schema. A rollback may end it."""

    def __init__(self, driver: Any, name: str, schema: pa.Schema, statement: Statement) -> None:
        self.schema, self._driver = schema, driver
        self._rows: pa.Table | None = None
        view = sa.table(f"feed_of_{name}", *map(sa.column, schema.names))
        sql = str(statement(view).compile(dialect=Dialect()))
        self._parallel, self._serial = driver.extract_statements(f"{sql}; {sql} RETURNING 0")
        driver.register(view.name, self)

    def insert(self, rows: pa.Table) -> None:
        self._rows = rows
        try:
            is_serial = rows.num_rows in _SERIAL_ROWS
            self._driver.execute(self._serial if is_serial else self._parallel).fetchall()
        finally:
            self._rows = None

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        rows = self.schema.empty_table() if self._rows is None else self._rows
        return rows.__arrow_c_stream__(requested_schema)
