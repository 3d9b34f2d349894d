"""A table on the server, which is read when it is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native, _shapes
from ._lazy import lazy_frame
from ._progress import Reporter
from ._relation import Relation, row_count
from ._result import Readable, Result
from ._waiting import wait

if TYPE_CHECKING:
    import polars as pl
    import pyarrow.dataset

_ALL = "SELECT * FROM t"


def first_rows(n: int) -> str:
    return f"{_ALL} LIMIT {row_count(n)}"


class TableBase:
    """What the blocking and the asyncio table share."""

    def __init__(self, client: _native.Client, name: str, final: bool, settings: Mapping[str, object] | None) -> None:
        self._remote = (client, name, final)
        self._settings = settings

    @property
    def schema(self) -> pyarrow.Schema:
        """The schema of `to_arrow`, as the server has it now."""
        return self._start(first_rows(0)).schema

    def to_polars_lazy(self) -> pl.LazyFrame:
        """The table as a Polars LazyFrame, whose columns, filters and limit reach the server.

        Polars applies each filter again, so one that the server cannot take costs time and nothing else.
        """
        return lazy_frame(self._relation(), self._start(first_rows(0))._stream)

    def to_dataset(self) -> pyarrow.dataset.Dataset:
        """The table as a pyarrow Dataset, through which DuckDB's and pyarrow's columns and filters reach the server.

        Each filter is applied again, so one that the server cannot take costs time and nothing else.
        """
        _shapes.PORTABLE.prepare()
        from ._dataset import Dataset
        from ._scanner import Source

        return Dataset(Source(self._relation(), self._start(first_rows(0))._stream))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Reads the whole table, for any Arrow library."""
        return self._start().__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self._start(first_rows(0)).__arrow_c_schema__()

    def __repr__(self) -> str:
        return f"<arrowhouse.{type(self).__name__} {self._remote[1]} at {self._remote[0].address}>"

    def _relation(self) -> Relation:
        return Relation("t", self._start)

    def _scan(self, sql: str = _ALL, params: Mapping[str, object] | None = None) -> _native.Task[_native.Stream]:
        keywords = {"tables": {"t": self._remote}, "params": params, "settings": self._settings}
        return _native.scan(sql, _native.Meter(), keywords)

    def _start(self, sql: str = _ALL, params: Mapping[str, object] | None = None) -> Result:
        return Result(wait(self._scan(sql, params)), Reporter())


class Table(TableBase, Readable):
    """A table or view, from `Client.table`. Each read scans it again, in the types that `Client.sql` gives."""

    def count(self) -> int:
        """The number of rows, which the server counts."""
        return self._relation().count()

    def head(self, n: int = 5) -> Result:
        """Any `n` rows, or all if there are fewer."""
        return self._start(first_rows(n))
