"""A relation as a pyarrow Dataset."""

from __future__ import annotations

from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from ._scanner import Columns, DatasetScanner, Source

_ADVICE = "an arrowhouse dataset has no fragments or files: use its to_table() or scanner().to_reader() instead"


class Dataset(ds.UnionDataset):  # type: ignore[misc]
    """A table on the server, from `Table.to_dataset`. Each scan reads it anew."""

    def __init__(self, source: Source, filter: ds.Expression | None = None) -> None:
        self._source, self._filter = source, filter
        # pyarrow's C++ goes past these methods. It would crash without a dataset of its own, and find no rows in an
        # empty one, so it gets a file that is missing and whose name says why.
        missing = ds.FileSystemDataset.from_paths([f"/{_ADVICE}"], source.schema, ds.IpcFileFormat(), LocalFileSystem())
        super().__init__(source.schema, [missing])

    def scanner(self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any) -> DatasetScanner:
        """DuckDB calls this, as do `to_table`, `to_batches`, `head`, `take` and `count_rows`. Nothing is read yet."""
        return DatasetScanner(self._source, columns, self._with_own(filter), options)

    def filter(self, expression: ds.Expression) -> Dataset:
        """The dataset of the rows that match. Nothing is read yet."""
        if not isinstance(expression, ds.Expression):
            raise TypeError(f"a filter is a pyarrow expression, and not a {type(expression).__name__}")
        return Dataset(self._source, self._with_own(expression))

    def sort_by(self, sorting: Any, **options: Any) -> ds.InMemoryDataset:
        """Reads all rows, and sorts them in memory."""
        return _in_memory(self).sort_by(sorting, **options)

    def join(self, right_dataset: ds.Dataset, *args: Any, **options: Any) -> ds.InMemoryDataset:
        """Reads all rows, and joins them in memory."""
        return _in_memory(self).join(_in_memory(right_dataset), *args, **options)

    def join_asof(self, right_dataset: ds.Dataset, *args: Any, **options: Any) -> ds.InMemoryDataset:
        """Reads all rows, and joins them in memory."""
        return _in_memory(self).join_asof(_in_memory(right_dataset), *args, **options)

    def get_fragments(self, filter: ds.Expression | None = None) -> NoReturn:
        raise NotImplementedError(_ADVICE)

    def replace_schema(self, schema: pa.Schema) -> NoReturn:
        raise NotImplementedError(_ADVICE)

    @property
    def children(self) -> NoReturn:
        raise AttributeError(_ADVICE)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an arrowhouse dataset holds a client, and cannot be pickled")

    def _with_own(self, filter: ds.Expression | None) -> ds.Expression | None:
        if self._filter is None:
            return filter
        return self._filter if filter is None else self._filter & filter


def _in_memory(dataset: ds.Dataset) -> ds.Dataset:
    """Joins and sorts need one dictionary for all blocks of a column."""
    return ds.InMemoryDataset(dataset.to_table().unify_dictionaries()) if isinstance(dataset, Dataset) else dataset
