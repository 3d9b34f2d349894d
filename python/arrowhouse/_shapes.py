"""The forms that a result takes. Each imports its library when it is first used."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from . import _native
from ._errors import DataError, UsageError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

T = TypeVar("T")
DtypeBackend = Literal["pyarrow", "numpy_nullable"]


class Shape(Generic[T]):
    def __init__(self, reader: str, libraries: tuple[str, ...], convert: Callable[[_native.Batches], T]) -> None:
        """`reader` says whose types the native module adapts the batches to."""
        self.reader, self.libraries, self.convert = reader, libraries, convert

    def prepare(self) -> str:
        """Imports the libraries before any row is used up, and returns `reader`."""
        for name in self.libraries:
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as missing:
                advice = f"this needs {' and '.join(self.libraries)}: pip install {' '.join(self.libraries)}"
                raise ModuleNotFoundError(advice, name=missing.name) from missing
        return self.reader


def _arrow_table(batches: _native.Batches) -> pa.Table:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(batches).read_all()


def _arrow_batch(batches: _native.Batches) -> pa.RecordBatch:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(batches).read_next_batch()


def _polars_frame(batches: _native.Batches) -> pl.DataFrame:
    import polars as pl

    if repeated := [name for name in batches.names if batches.names.count(name) > 1]:
        raise DataError(f"Polars cannot hold two columns called `{repeated[0]}`; give one an alias")
    return pl.DataFrame(batches) if batches.names else pl.DataFrame()


def _pandas_frame(batches: _native.Batches, backend: DtypeBackend) -> pd.DataFrame:
    import pandas as pd
    import pyarrow as pa

    def dtype(arrow_type: pa.DataType) -> Any:
        """None leaves the choice to pyarrow."""
        types = pa.types
        if types.is_dictionary(arrow_type):
            return None
        if backend == "numpy_nullable":
            if types.is_timestamp(arrow_type) or types.is_duration(arrow_type):
                return None
            if types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_boolean(arrow_type):
                return pd.array(pa.array([], arrow_type).to_numpy(zero_copy_only=False)).dtype
            if arrow_type in (pa.string(), pa.large_string()):
                return pd.StringDtype()
        return pd.ArrowDtype(arrow_type)

    table = _arrow_table(batches)
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(at, field, _categories(table.column(at)))
    # pyarrow chooses dtypes by a column's name, which may be repeated.
    frame: pd.DataFrame = table.rename_columns(list(map(str, range(table.num_columns)))).to_pandas(types_mapper=dtype)
    frame.columns = pd.Index(table.column_names)
    return frame


def _categories(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas refuses a category that is repeated or NULL, as DataFusion's can be."""
    import pyarrow as pa

    def is_clean(values: pa.Array) -> bool:
        return not values.null_count and (column.num_chunks > 1 or len(values.unique()) == len(values))

    chunks = [it if is_clean(it.dictionary) else it.dictionary_decode().dictionary_encode() for it in column.chunks]
    return pa.chunked_array([chunk.cast(column.type) for chunk in chunks], column.type)


def pandas(backend: DtypeBackend) -> Shape[pd.DataFrame]:
    if backend not in ("pyarrow", "numpy_nullable"):
        raise UsageError("dtype_backend: write `pyarrow` or `numpy_nullable`")
    return Shape("pandas", ("pandas", "pyarrow"), lambda batches: _pandas_frame(batches, backend))


TABLE: Shape[pa.Table] = Shape("arrow", ("pyarrow",), _arrow_table)
BATCH: Shape[pa.RecordBatch] = Shape("arrow", ("pyarrow",), _arrow_batch)
POLARS: Shape[pl.DataFrame] = Shape("polars", ("polars",), _polars_frame)
ROWS: Shape[list[tuple[Any, ...]]] = Shape("arrow", (), _native.Batches.rows)
