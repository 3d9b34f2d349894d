"""The scans of a dataset: the server narrows the rows down, and pyarrow has the last word on each block."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from . import _native, _shapes
from ._arrow_expression import columns_of, tree_of
from ._arrow_filter import ArrowFilter
from ._errors import DataError
from ._filter import ALWAYS
from ._relation import Relation, row_count

Columns = list[str] | dict[str, ds.Expression] | None


class Source:
    """A relation in types that pyarrow can filter, and that DuckDB and Polars read."""

    def __init__(self, relation: Relation, described: _native.Stream) -> None:
        self.relation = relation
        self._sent = pa.schema(described.empty(_shapes.PORTABLE.reader))
        self.schema = pa.schema(map(_without_views, self._sent))
        # SQL would compare another value than the one that pyarrow sees in a column that became text.
        adapted = described.adapted_columns(_shapes.PORTABLE.reader)
        self._comparable = {
            f.name: f.type for f in self.schema if f.name not in adapted or pa.types.is_temporal(f.type)
        }

    def blocks(self, names: list[str], filter: ds.Expression | None, limit: int | None) -> Generator[pa.RecordBatch]:
        """At least the rows that `filter` keeps."""
        tree, pushed = tree_of(filter), ArrowFilter(self._comparable, self.relation.params)
        where = ALWAYS if tree is None else pushed.implied(tree)
        schema = pa.schema(map(self.schema.field, names))
        with self.relation.select(names, where, pushed.params, limit) as result:
            if names and pa.schema(result).types != [self._sent.field(name).type for name in names]:
                raise DataError("a column has changed its type since to_dataset(); call that again")
            for batch in result._parts(_shapes.PORTABLE):
                yield batch.cast(schema) if names else batch


class DatasetScanner:
    """Reads as pyarrow's Scanner does, and anew for each call.

    pyarrow's own would read ahead on its threads without a bound, and abort a process that exits meanwhile.
    """

    def __init__(
        self, source: Source, columns: Columns, filter: ds.Expression | None, options: Mapping[str, Any]
    ) -> None:
        self._source, self._filter, self._options = source, filter, options
        self._columns = columns.copy() if isinstance(columns, list | dict) else columns
        self.dataset_schema: pa.Schema = source.schema
        # This also has pyarrow check the arguments before any query starts.
        checked = ds.InMemoryDataset([], source.schema).scanner(columns, filter, **options)
        self.projected_schema: pa.Schema = checked.projected_schema

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """The rows a block at a time. Leaving the loop stops the query."""
        return self._batches(self._columns)

    def to_reader(self) -> pa.RecordBatchReader:
        """As `to_batches`. Dropping the reader stops the query."""
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def to_table(self) -> pa.Table:
        """All rows that match."""
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        """Some rows that match. The query stops once they are there."""
        wanted, found = row_count(num_rows), []
        with contextlib.closing(self._batches(self._columns, wanted if self._filter is None else None)) as batches:
            while wanted and (batch := next(batches, None)) is not None:
                found.append(batch.slice(0, wanted))
                wanted -= found[-1].num_rows
        return pa.Table.from_batches(found, self.projected_schema)

    def take(self, indices: Any) -> pa.Table:
        """Picks from all rows that match, whose order can differ from one scan to the next."""
        return self.to_table().take(indices)

    def count_rows(self) -> int:
        """Without a filter, the server counts. With one, its columns travel for the rows that may match."""
        if self._filter is None:
            return self._source.relation.count()
        return sum(batch.num_rows for batch in self._batches([]))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.projected_schema.__arrow_c_schema__()

    def _batches(self, columns: Columns, limit: int | None = None) -> Generator[pa.RecordBatch]:
        with contextlib.closing(self._source.blocks(self._needed(columns), self._filter, limit)) as blocks:
            for block in blocks:
                kept = ds.InMemoryDataset(block).scanner(columns, self._filter, **self._options).to_table()
                yield from (batch for batch in kept.to_batches() if batch.num_rows)

    def _needed(self, columns: Columns) -> list[str]:
        """The columns that the scan names, or all if that is in doubt."""
        names: list[str] = self.dataset_schema.names
        if not isinstance(columns, list | dict):
            return names
        named, expressions = (set(columns), []) if isinstance(columns, list) else (set(), list(columns.values()))
        for expression in expressions if self._filter is None else [*expressions, self._filter]:
            if (tree := tree_of(expression)) is None:
                return names
            named |= columns_of(tree)
        return [name for name in names if name in named] if named.issubset(names) else names


def _without_views(field: pa.Field) -> pa.Field:
    """pyarrow cannot filter views, and DuckDB passes on no filter at all if a dataset has one."""
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_without_views(kind.value_field))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), kind.list_size)
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    return field.with_type(kind)
