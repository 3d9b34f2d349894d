"""Batches as pandas' frames."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from . import _native, _numpy

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

DtypeBackend = Literal["numpy", "numpy_nullable", "pyarrow"]


def of_batches(batches: _native.Batches, backend: DtypeBackend) -> pd.DataFrame:
    """Columns go by their numbers until the end, since a name may be repeated."""
    import pandas as pd
    import pyarrow as pa

    names = batches.names
    columns: dict[int, Any] = {}
    if backend == "numpy":
        batches, objects = batches.without_objects()
        columns = {at: pd.Series(_numpy.objects(it), dtype=object, copy=False) for at, it in objects.items()}
    table = pa.RecordBatchReader.from_stream(batches).read_all()
    others = {}
    for at, field, column in zip(
        [at for at in range(len(names)) if at not in columns], table.schema, table.columns, strict=True
    ):
        kind = column.type
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
        if is_number and (backend == "numpy_nullable" or backend == "numpy" and field.nullable):
            columns[at] = _masked(column)
        elif backend == "numpy" and isinstance(kind, pa.BaseExtensionType):
            others[at] = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        else:
            others[at] = _categories(column) if pa.types.is_dictionary(kind) else column
    frame: pd.DataFrame = pa.table(list(others.values()), list(map(str, others))).to_pandas(
        types_mapper=lambda kind: _dtype(kind, backend), date_as_object=False
    )
    for at, column in others.items():
        if backend == "numpy" and pa.types.is_dictionary(column.type):
            categories = frame[str(at)].cat
            frame[str(at)] = categories.reorder_categories(categories.categories.sort_values())
    if columns:
        frame = pd.DataFrame(
            {at: columns[at] if at in columns else frame[str(at)] for at in range(len(names))}, copy=False
        )
    frame.columns = pd.Index(names)
    return frame


def _dtype(kind: pa.DataType, backend: DtypeBackend) -> Any:
    """None leaves the choice to pyarrow."""
    import pandas as pd
    import pyarrow as pa

    if backend == "numpy" or pa.types.is_dictionary(kind):
        return None
    if backend == "numpy_nullable":
        if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
            return None
        if kind in (pa.string(), pa.large_string()):
            return pd.StringDtype()
    return pd.ArrowDtype(kind)


def _masked(column: pa.ChunkedArray) -> Any:
    """pandas' own conversion would take NaN for NULL."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    column = column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
    zero = False if pa.types.is_boolean(column.type) else 0
    values = np.require((column.fill_null(zero) if column.null_count else column).to_numpy(), requirements="W")
    masked = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}.get(values.dtype.kind, pd.arrays.IntegerArray)
    return masked(values, column.is_null().to_numpy())


def _categories(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas refuses a category that is repeated or NULL, as DataFusion's can be."""
    import pyarrow as pa

    def is_clean(values: pa.Array) -> bool:
        return not values.null_count and (column.num_chunks > 1 or len(values.unique()) == len(values))

    chunks = [it if is_clean(it.dictionary) else it.dictionary_decode().dictionary_encode() for it in column.chunks]
    return pa.chunked_array([chunk.cast(column.type) for chunk in chunks], column.type)
