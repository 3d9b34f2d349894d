"""Other libraries' frames, on their way to the native module."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from ._result import ResultBase
from ._table import TableBase

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def paths_of(data: object) -> list[str] | None:
    """The paths, if `data` is one or a list of them."""
    items = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    return paths if len(paths) == len(items) else None


def stream_of(data: Any) -> object:
    """A stream's capsule. One of our own results stays native, and so keeps all of its types and errors."""
    if isinstance(data, TableBase):
        data = data._start()
    if isinstance(data, ResultBase):
        return data._stream
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        data = _from_pandas(data)
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame | polars.LazyFrame):
        data = _from_polars(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(data).__name__} is no frame: pass a path or anything with __arrow_c_stream__, "
            "such as pyarrow.table(columns) or polars.DataFrame(rows)"
        )
    return data.__arrow_c_stream__()


def table_of(data: object) -> object:
    """One of the `tables` of `sql`."""
    if isinstance(data, TableBase):
        return data._remote
    return os.fspath(data) if isinstance(data, str | os.PathLike) else stream_of(data)


def rows_in(data: Any) -> int:
    """The rows of a frame that is in memory, and else 0. Asking a DuckDB relation would run its query."""
    return len(data) if type(data).__name__ in ("DataFrame", "Table", "RecordBatch") and hasattr(data, "__len__") else 0


def _from_pandas(frame: pd.DataFrame) -> object:
    """The levels of the index that have a name of their own become columns. Row numbers do not."""
    import pyarrow as pa

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return pa.Table.from_pandas(frame.reset_index(levels) if levels else frame, preserve_index=False)


def _from_polars(frame: pl.DataFrame | pl.LazyFrame) -> object:
    """Arrow has no integers of 128 bits."""
    import polars as pl

    wide = [at for at, dtype in enumerate(frame.collect_schema().dtypes()) if str(dtype) in ("Int128", "UInt128")]
    frame = frame.with_columns(pl.nth(wide).cast(pl.Decimal(38, 0))) if wide else frame
    return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
