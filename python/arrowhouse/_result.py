"""A result that is read by blocking calls."""

from __future__ import annotations

import abc
import contextlib
import os
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native, _shapes
from ._errors import UsageError
from ._lazy import lazy_frame
from ._numpy import Array
from ._pandas import DtypeBackend
from ._progress import Reporter
from ._relation import Relation
from ._shapes import Shape
from ._summaries import ExportSummary, Summary, summary_of
from ._waiting import wait

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack

    from ._options import ExportOptions, Path
    from ._rerun import Rerun

T = TypeVar("T")


class ResultBase:
    """What a result can do without waiting."""

    def __init__(self, stream: _native.Stream, reporter: Reporter, rerun: Rerun | None = None) -> None:
        self._stream = stream
        self._reporter = reporter
        self._rerun = rerun

    @property
    def column_names(self) -> list[str]:
        """Empty for a statement without a result."""
        return self._stream.empty("arrow").names

    @property
    def schema(self) -> pa.Schema:
        """The schema of `to_arrow`. In a result of `query`, each field has its ClickHouse type as metadata."""
        return _shapes.TABLE.convert(self._stream.empty(_shapes.TABLE.prepare())).schema

    @property
    def summary(self) -> Summary:
        """What the server has reported so far. It is complete once the last row has been read."""
        return summary_of(self._stream)

    def close(self) -> None:
        """Stops the query, as dropping the result does. A reader in another thread gets `CancelledError`."""
        self._stream.close()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """The rows as a stream for any Arrow library, in types that pandas, Polars and DuckDB all read."""
        return self._stream.capsule()

    def __arrow_c_schema__(self) -> object:
        return self._stream.empty("any").__arrow_c_schema__()

    def __repr__(self) -> str:
        return f"<arrowhouse.{type(self).__name__} ({', '.join(self.column_names)})>"

    def _hand_over(self, relation: Relation, described: _native.Stream) -> pl.LazyFrame | None:
        """Stops this run of the query in favour of a lazy frame, if the relation has the same columns."""
        if described.empty("arrow").names != self.column_names:
            return None
        lazy = lazy_frame(relation, described)
        # This raises if the result has been read, as every reader does.
        self._stream.cursor("arrow")
        self.close()
        self._reporter.finish()
        return lazy

    def _export(self, path: Path, options: Mapping[str, Any]) -> _native.Task[dict[str, Any]]:
        if isinstance(column := options.get("partition_by"), str):
            options = {**options, "partition_by": [column]}
        return _native.export(self._stream, os.fspath(path), options)


class Readable(abc.ABC):
    """The ways to read a result or a table."""

    @abc.abstractmethod
    def _start(self) -> ResultBase: ...

    def to_arrow(self) -> pa.Table:
        """All rows as a pyarrow Table, without a copy."""
        return self._whole(_shapes.TABLE)

    def to_pandas(self, dtype_backend: DtypeBackend = "numpy") -> pd.DataFrame:
        """All rows as a pandas DataFrame.

        It has pandas' own types: NumPy's, or masked ones for a Nullable column, `datetime64`, `str` and sorted
        categories. Any other value is as in `rows`. With `pyarrow` the columns stay in Arrow's memory, and
        `numpy_nullable` masks all numbers. In none does an integer become a float.
        """
        return self._whole(_shapes.pandas(dtype_backend))

    def to_polars(self) -> pl.DataFrame:
        """All rows as a Polars DataFrame. It does not need pyarrow."""
        return self._whole(_shapes.POLARS)

    def rows(self) -> list[tuple[Any, ...]]:
        """All rows as tuples of Python's own values. It needs no other library."""
        return list(self.iter_rows())

    def dicts(self) -> list[dict[str, Any]]:
        """As `rows`, with the names of the columns."""
        return self._whole(_shapes.DICTS)

    def scalar(self) -> Any:
        """The value of a result of one row and one column. Any other result is an error."""
        rows: list[tuple[Any, ...]] = []
        with contextlib.closing(self._parts(_shapes.ROWS)) as parts:
            while len(rows) < 2 and (part := next(parts, None)) is not None:
                rows += part
        return _shapes.scalar(rows)

    def to_numpy(self) -> Array:
        """All rows as a NumPy array. It does not need pyarrow.

        One column gives a vector, or a matrix if it holds arrays of one length. Several give a matrix if they have one
        dtype, and otherwise a structured array. A column that no dtype holds exactly has the values of `rows`.
        """
        return self._whole(_shapes.NUMPY)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """The rows a block at a time, in constant memory. Leaving the loop stops the query."""
        return self._parts(_shapes.BATCH)

    def iter_pandas(self, dtype_backend: DtypeBackend = "numpy") -> Iterator[pd.DataFrame]:
        """As `to_pandas`, a block at a time."""
        return self._parts(_shapes.pandas(dtype_backend))

    def iter_polars(self) -> Iterator[pl.DataFrame]:
        """As `to_polars`, a block at a time."""
        return self._parts(_shapes.POLARS)

    def iter_rows(self) -> Iterator[tuple[Any, ...]]:
        """As `rows`, one at a time."""
        for rows in self._parts(_shapes.ROWS):
            yield from rows

    def export(self, path: Path, **options: Unpack[ExportOptions]) -> ExportSummary:
        """Streams the rows into a file, local or in S3, which appears whole or not at all.

        The extension gives the format: `.parquet`, `.arrow`, `.native`, `.csv`, `.tsv` or `.jsonl`, the last four
        also with a codec's such as `.gz`. The options are `format`, `file_size`, `partition_by`, `replace`,
        `append`, `header` and `spreadsheet_safe`.
        """
        result = self._start()
        with result._reporter as reporter:
            return ExportSummary(**wait(result._export(path, options), reporter))

    def _whole(self, shape: Shape[T]) -> T:
        reader, result = shape.prepare(), self._start()
        with result._reporter as reporter:
            return shape.convert(wait(result._stream.collect(reader), reporter))

    def _parts(self, shape: Shape[T]) -> Generator[T]:
        reader, result = shape.prepare(), self._start()
        cursor = result._stream.cursor(reader)
        try:
            while (batches := wait(cursor.next(), result._reporter)) is not None:
                yield shape.convert(batches)
        finally:
            result.close()
            result._reporter.finish()


class Result(ResultBase, Readable):
    """The rows of a running query. They can be read once, and end without an error only if they are whole."""

    def to_polars_lazy(self) -> pl.LazyFrame:
        """The rows as a Polars LazyFrame, which can be collected any number of times.

        One query of `sql` over the server's tables and files runs anew for each collect, with the frame's columns,
        filters and limit. Any other result is read now and kept in memory, so a write never runs twice.
        """
        if self._rerun and (relation := self._rerun.relation()):
            try:
                described = wait(self._rerun.describe(relation))
            except UsageError:  # It is no single query.
                pass
            else:
                if (lazy := self._hand_over(relation, described)) is not None:
                    return lazy
        return self.to_polars().lazy()

    def _start(self) -> ResultBase:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
