"""Rows and other libraries' frames, on their way to the native module."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _numpy, _shapes
from ._native import Part, copied, inferred
from ._result import ResultBase
from ._table import TableBase
from ._values import has_names, is_instance
from ._waiting import Deadline

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


def paths_of(data: object) -> list[str] | None:
    """The paths, if `data` is one or a list of them."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fspath, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def is_frame(data: object) -> bool:
    """Whether it has columns, and is not a source of rows or frames."""
    return (
        hasattr(data, "__arrow_c_stream__")
        or hasattr(data, "__arrow_c_array__")
        or is_instance(data, "polars", "LazyFrame")
        or is_instance(data, "pandas", "DataFrame")
    )


def stream_of(data: Any) -> object:
    """A stream's capsule. One of our own results stays native, and so keeps all of its types and errors."""
    if isinstance(data, TableBase):
        data = data._start()
    if isinstance(data, ResultBase):
        return data._stream
    if is_instance(data, "pandas", "DataFrame"):
        data = _pandas_table(data)
    elif is_instance(data, "polars", "DataFrame") or is_instance(data, "polars", "LazyFrame"):
        data, objects = _split_polars(data)
        for at, name, values in objects:
            column = _shapes.POLARS.convert(inferred(name, values, False, "polars"))
            data = data.insert_column(at, column.to_series()) if data.width else column
    if hasattr(data, "__arrow_c_stream__"):
        return data.__arrow_c_stream__()
    if hasattr(data, "__arrow_c_array__"):
        return data.__arrow_c_array__()
    raise TypeError(f"a {type(data).__name__} is no frame: pass anything with __arrow_c_stream__")


def table_of(data: object) -> object:
    """One of the `tables` of `sql`."""
    if isinstance(data, TableBase):
        return data._remote
    return os.fspath(data) if isinstance(data, str | os.PathLike) else stream_of(data)


class Input:
    """What an insert is given, as parts for the native module."""

    def __init__(self, data: Any, columns: Sequence[str] | None, creates: bool, deadline: Deadline | None) -> None:
        self._columns = columns
        self.rows = 0
        """The rows of an input that is in memory, and else 0. Asking a DuckDB relation would run its query."""
        self.rest: Iterator[Part] | None = None
        """The parts after the first, if there may be any."""
        if is_frame(data) or isinstance(data, Mapping) or is_instance(data, "numpy", "ndarray"):
            self.first = self._frame(data)
            self.rows = len(data) if _is_held(data) else self.first.rows
            return
        if not isinstance(data, Iterable) or isinstance(data, bytes):
            raise TypeError(f"a {type(data).__name__} cannot be inserted: pass rows, a frame or a path")
        is_list = isinstance(data, list | tuple)
        items = iter(data) if is_list or not deadline else deadline.bound(data)
        head = list(itertools.islice(items, 1))
        items = itertools.chain(head, items)
        if head and (is_frame(head[0]) or _numpy.is_table(head[0])):
            self.rest = (self._frame(it, may_change=not is_list and _is_held(it)) for it in items)
            self.first = next(self.rest)
            return
        self.rows = len(data) if isinstance(data, list | tuple) else 0
        # All rows have a say in the types of a new table, and in which keys there are.
        is_whole = not head or self.rows > 0 and (creates or has_names(head[0]))
        self.first = Part.of_rows(items, 0, is_whole)
        if not is_whole and self.first.rows != self.rows:
            self.rest = _later_rows(items, self.first.rows)

    def _frame(self, data: Any, may_change: bool = False) -> Part:
        """A generator may write to a frame that it has yielded, or to the arrays beneath, while that is being sent."""

        def stream(frame: Any) -> object:
            own = frame.__arrow_c_stream__() if is_instance(frame, "polars", "DataFrame") else stream_of(frame)
            return copied(own).__arrow_c_stream__() if may_change else own

        if is_instance(data, "pandas", "DataFrame"):
            table, objects, with_nan = _split_pandas(data)
            return Part.of_columns(None if table is None else stream(table), objects, with_nan, True)
        if is_instance(data, "polars", "DataFrame") or is_instance(data, "polars", "LazyFrame"):
            frame, objects = _split_polars(data)
            return Part.of_columns(stream(frame) if frame.width else None, objects, [], True)
        if is_instance(data, "numpy", "ndarray") and not data.dtype.names:
            arrays = _numpy.columns_in(data, is_one=self._columns is not None and len(self._columns) == 1)
            return Part.of_columns(None, [(at, "", _column("", it)) for at, it in enumerate(arrays)], [], False)
        if is_instance(data, "numpy", "ndarray"):
            data = {name: data[name] for name in data.dtype.names}
        if isinstance(data, Mapping):
            columns = [(at, name, _column(name, data[name])) for at, name in enumerate(data)]
            return Part.of_columns(None, columns, [it for it in data if _nan_is_missing(data[it])], True)
        return Part.of_columns(stream(data), [], [], True)


def _is_held(frame: object) -> bool:
    """Whether all of its rows are in memory."""
    return type(frame).__name__ in ("DataFrame", "Table", "RecordBatch") and hasattr(frame, "__len__")


def _nan_is_missing(column: Any) -> bool:
    """It is in pandas' series, indexes and arrays, and among the strings of the NumPy arrays that they give."""
    if is_instance(column, "numpy", "ndarray"):
        return column.dtype == object and any(isinstance(value, str) for value in column.flat)
    return type(column).__module__.split(".")[0] == "pandas"


def _later_rows(rows: Iterator[object], count: int) -> Iterator[Part]:
    while (part := Part.of_rows(rows, count, False)).rows:
        count += part.rows
        yield part


def _column(name: str, values: Any) -> object:
    if is_instance(values, "numpy", "ndarray") and values.ndim:
        return _numpy.packed(values) or list(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(
            f"column `{name}` is a {type(values).__name__}, and no list or array; put a single row in a list"
        )
    return list(values)


Objects = list[tuple[int, str, list[Any]]]
"""The position, the name and the values of each column that Arrow has no type for."""


def _split_pandas(frame: pd.DataFrame) -> tuple[pa.Table | None, Objects, list[str]]:
    """The columns that have an Arrow type, the others, and the names of those in which NaN is a missing value.

    The levels of the index that have a name of their own become columns. Row numbers do not.
    """
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    typed, objects, with_nan = [], [], []
    for at, (name, dtype) in enumerate(frame.dtypes.items()):
        stored = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        is_text = stored is not dtype and dtype.categories.inferred_type == "string"
        if stored == np.dtype(object) and not is_text:
            objects.append((at, str(name), frame.iloc[:, at].tolist()))
            with_nan.append(str(name))
        else:
            typed.append(at)
    if objects and not typed:
        return None, objects, with_nan
    plain = frame.iloc[:, typed] if objects else frame
    table = pa.Table.from_pandas(plain, preserve_index=False)
    for name, column, dtype in zip(table.column_names, table.columns, plain.dtypes, strict=True):
        if column.null_count and isinstance(dtype, np.dtype) and dtype.kind == "f":
            with_nan.append(name)
    return table, objects, with_nan


def _pandas_table(frame: pd.DataFrame) -> pa.Table:
    table, objects, _ = _split_pandas(frame)
    for at, name, values in objects:
        column = _shapes.TABLE.convert(inferred(name, values, True, "arrow"))
        table = column if table is None else table.add_column(at, column.field(0), column.column(0))
    return table


def _split_polars(frame: pl.DataFrame | pl.LazyFrame) -> tuple[pl.DataFrame, Objects]:
    """Arrow has no integers of 128 bits, and would get the addresses of objects."""
    import polars as pl

    whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    objects = [(at, it.name, it.to_list()) for at, it in enumerate(whole) if it.dtype == pl.Object]
    whole = whole.drop(name for _, name, _ in objects)
    wide = [at for at, dtype in enumerate(whole.dtypes) if str(dtype) in ("Int128", "UInt128")]
    return whole.with_columns(pl.nth(wide).cast(pl.Decimal(38, 0))) if wide else whole, objects
