"""A table on the server, which is read when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from . import _native, _shapes
from ._progress import Reporter
from ._result import Readable, Result
from ._waiting import wait

if TYPE_CHECKING:
    import polars as pl

_ALL = "SELECT * FROM t"


class TableBase:
    """What the blocking and the asyncio table share."""

    def __init__(self, client: _native.Client, name: str, final: bool, settings: Mapping[str, object] | None) -> None:
        self._remote = (client, name, final)
        self._settings = settings

    def to_polars_lazy(self) -> pl.LazyFrame:
        """The table as a Polars LazyFrame, whose columns, filters and limit reach the server.

        Polars applies each filter again, so one that the server cannot take costs time and nothing else.
        """
        reader = _shapes.POLARS.prepare()
        from polars.io.plugins import register_io_source

        from ._polars_filter import Filter, quoted

        described = self._start(f"{_ALL} LIMIT 0")._stream
        empty = _shapes.POLARS.convert(described.empty(reader))
        # SQL would compare another value than the one that Polars sees in these.
        unlike = described.adapted_columns(reader)
        comparable = {name: dtype for name, dtype in empty.schema.items() if name not in unlike}

        def read(
            columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            names = columns or empty.columns
            sql, pushed = f"SELECT {', '.join(map(quoted, names))} FROM t", Filter(comparable)
            # Polars' limit comes before its predicate.
            if limit is not None:
                sql += f" LIMIT {limit}"
            elif predicate is not None:
                sql += f" WHERE {pushed.condition(predicate)}"
            for frame in self._start(sql, pushed.params).iter_polars():
                yield frame if predicate is None else frame.filter(predicate)

        return register_io_source(read, schema=empty.schema)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Reads the whole table, for any Arrow library."""
        return self._start().__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self._start(f"{_ALL} LIMIT 0").__arrow_c_schema__()

    def __repr__(self) -> str:
        return f"<arrowhouse.{type(self).__name__} {self._remote[1]} at {self._remote[0].address}>"

    def _scan(self, sql: str = _ALL, params: Mapping[str, object] | None = None) -> _native.Task[_native.Stream]:
        keywords = {"tables": {"t": self._remote}, "params": params, "settings": self._settings}
        return _native.scan(sql, _native.Meter(), keywords)

    def _start(self, sql: str = _ALL, params: Mapping[str, object] | None = None) -> Result:
        return Result(wait(self._scan(sql, params)), Reporter())


class Table(TableBase, Readable):
    """A table or view, from `Client.table`. Each read scans it again, in the types that `Client.sql` gives."""
