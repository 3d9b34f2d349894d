"""The forms that a result takes. Each imports its library when it is first used."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args

from . import _native, _numpy, _pandas
from ._errors import DataError, UsageError
from ._pandas import DtypeBackend

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

T = TypeVar("T")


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

    _numpy.refuse_repeats(batches.names, "Polars")
    return pl.DataFrame(batches) if batches.names else pl.DataFrame()


def _dicts(batches: _native.Batches) -> list[dict[str, Any]]:
    names = batches.names
    _numpy.refuse_repeats(names, "a dict")
    return [dict(zip(names, row, strict=True)) for row in batches.rows()]


def scalar(rows: list[tuple[Any, ...]]) -> Any:
    """From the first rows of a result, of which two are enough to refuse it."""
    if len(rows) != 1:
        raise DataError(f"scalar() needs one row, and the result has {'more' if rows else 'none'}")
    if len(rows[0]) != 1:
        raise DataError(f"scalar() needs one column, and the result has {len(rows[0])}")
    return rows[0][0]


def pandas(backend: DtypeBackend) -> Shape[pd.DataFrame]:
    if backend not in get_args(DtypeBackend):
        raise UsageError("dtype_backend: write `numpy`, `numpy_nullable` or `pyarrow`")
    reader = "arrow" if backend == "numpy" else "pandas"
    return Shape(reader, ("pandas", "pyarrow"), lambda batches: _pandas.of_batches(batches, backend))


TABLE: Shape[pa.Table] = Shape("arrow", ("pyarrow",), _arrow_table)
BATCH: Shape[pa.RecordBatch] = Shape("arrow", ("pyarrow",), _arrow_batch)
PORTABLE: Shape[pa.RecordBatch] = Shape("any", ("pyarrow",), _arrow_batch)
POLARS: Shape[pl.DataFrame] = Shape("polars", ("polars",), _polars_frame)
ROWS: Shape[list[tuple[Any, ...]]] = Shape("arrow", (), _native.Batches.rows)
DICTS: Shape[list[dict[str, Any]]] = Shape("arrow", (), _dicts)
NUMPY: Shape[_numpy.Array] = Shape("arrow", ("numpy",), _numpy.of_batches)
