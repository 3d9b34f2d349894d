"""The client for asyncio. Cancelling a task stops its work on the server too."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import _calls, _native, _shapes
from ._calls import Call
from ._client import ClientBase
from ._errors import UsageError
from ._numpy import Array
from ._pandas import DtypeBackend
from ._progress import Reporter
from ._pulling import pulled
from ._rerun import Rerun
from ._result import ResultBase
from ._shapes import Shape
from ._summaries import CopySummary, ExportSummary, InsertSummary, Summary, summary_of
from ._table import TableBase, first_rows
from ._waiting import Deadline, wait_async

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack

    from ._options import CopyOptions, Data, ExportOptions, InsertOptions, Path, QueryOptions, SqlOptions

T = TypeVar("T")


async def connect_async(url: str | None = None, **options: object) -> AsyncClient:
    """As `connect`, for asyncio."""
    return AsyncClient(await wait_async(_calls.connect(url, options)))


async def _off_loop(work: Callable[[], T], deadline: Deadline | None = None) -> T:
    """For conversions that can take long. A task that they start after a cancel is dropped, and so stopped."""
    import asyncio

    if deadline is None:
        return await asyncio.to_thread(work)
    try:
        return await asyncio.wait_for(asyncio.to_thread(work), deadline.seconds_left)
    except asyncio.TimeoutError:
        if deadline.seconds_left > 0:
            raise
        raise deadline.error() from None


class AsyncReadable(abc.ABC):
    """The ways to read a result or a table. Each is as the method of that name on `Result`."""

    @abc.abstractmethod
    async def _start_async(self) -> ResultBase: ...

    async def to_arrow(self) -> pa.Table:
        """All rows as a pyarrow Table."""
        return await self._whole(_shapes.TABLE)

    async def to_pandas(self, dtype_backend: DtypeBackend = "numpy") -> pd.DataFrame:
        """All rows as a pandas DataFrame."""
        return await self._whole(_shapes.pandas(dtype_backend))

    async def to_polars(self) -> pl.DataFrame:
        """All rows as a Polars DataFrame."""
        return await self._whole(_shapes.POLARS)

    async def rows(self) -> list[tuple[Any, ...]]:
        """All rows as tuples of Python's own values."""
        return await self._whole(_shapes.ROWS)

    async def dicts(self) -> list[dict[str, Any]]:
        """As `rows`, with the names of the columns."""
        return await self._whole(_shapes.DICTS)

    async def scalar(self) -> Any:
        """The value of a result of one row and one column."""
        rows: list[tuple[Any, ...]] = []
        async with contextlib.aclosing(self._parts(_shapes.ROWS)) as parts:
            while len(rows) < 2 and (part := await anext(parts, None)) is not None:
                rows += part
        return _shapes.scalar(rows)

    async def to_numpy(self) -> Array:
        """All rows as a NumPy array."""
        return await self._whole(_shapes.NUMPY)

    def __aiter__(self) -> AsyncIterator[pa.RecordBatch]:
        """The rows a block at a time."""
        return self._parts(_shapes.BATCH)

    def iter_pandas(self, dtype_backend: DtypeBackend = "numpy") -> AsyncIterator[pd.DataFrame]:
        """As `to_pandas`, a block at a time."""
        return self._parts(_shapes.pandas(dtype_backend))

    def iter_polars(self) -> AsyncIterator[pl.DataFrame]:
        """As `to_polars`, a block at a time."""
        return self._parts(_shapes.POLARS)

    async def iter_rows(self) -> AsyncIterator[tuple[Any, ...]]:
        """As `rows`, one at a time."""
        async with contextlib.aclosing(self._parts(_shapes.ROWS)) as parts:
            async for rows in parts:
                for row in rows:
                    yield row

    async def export(self, path: Path, **options: Unpack[ExportOptions]) -> ExportSummary:
        """Streams the rows into a file."""
        result = await self._start_async()
        with result._reporter as reporter:
            return ExportSummary(**await wait_async(result._export(path, options), reporter))

    async def _whole(self, shape: Shape[T]) -> T:
        reader, result = shape.prepare(), await self._start_async()
        with result._reporter as reporter:
            batches = await wait_async(result._stream.collect(reader), reporter)
        return await _off_loop(lambda: shape.convert(batches))

    async def _parts(self, shape: Shape[T]) -> AsyncGenerator[T]:
        reader, result = shape.prepare(), await self._start_async()
        cursor = result._stream.cursor(reader)
        try:
            while (batches := await wait_async(cursor.next(), result._reporter)) is not None:
                yield shape.convert(batches)
        finally:
            result.close()
            result._reporter.finish()


class AsyncResult(ResultBase, AsyncReadable):
    """As `Result`, with methods to await."""

    async def to_polars_lazy(self) -> pl.LazyFrame:
        """The rows as a Polars LazyFrame, which can be collected any number of times."""
        if self._rerun and (relation := self._rerun.relation()):
            try:
                described = await wait_async(self._rerun.describe(relation))
            except UsageError:  # It is no single query.
                pass
            else:
                if (lazy := self._hand_over(relation, described)) is not None:
                    return lazy
        return (await self.to_polars()).lazy()

    async def _start_async(self) -> ResultBase:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class AsyncTable(TableBase, AsyncReadable):
    """As `Table`, with methods to await. `schema`, `to_polars_lazy` and `to_dataset` block to ask for the columns."""

    async def count(self) -> int:
        """The number of rows, which the server counts."""
        return int(await AsyncResult(await wait_async(self._scan(self._relation().count_sql)), Reporter()).scalar())

    async def head(self, n: int = 5) -> AsyncResult:
        """Any `n` rows, or all if there are fewer."""
        return AsyncResult(await wait_async(self._scan(first_rows(n))), Reporter())

    async def _start_async(self) -> ResultBase:
        return AsyncResult(await wait_async(self._scan()), Reporter())


class AsyncClient(ClientBase):
    """As `Client`, with methods to await. It belongs to no event loop, so several can share it."""

    async def query(
        self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[QueryOptions]
    ) -> AsyncResult:
        """Runs a query in ClickHouse's SQL, and returns once its first rows are there."""
        call = Call(self._native, options)
        return await self._result(call, lambda: call.query(sql, params), "tables" in options)

    async def execute(
        self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[QueryOptions]
    ) -> Summary:
        """As `query`, but runs the statement to its end and discards its rows."""
        result = await self.query(sql, params, **options)
        with result._reporter as reporter:
            await wait_async(result._stream.drain(), reporter)
        return summary_of(result._stream)

    async def sql(
        self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[SqlOptions]
    ) -> AsyncResult:
        """Runs DataFusion's SQL over the server's tables, frames and files."""
        call = Call(self._native, options)
        rerun = Rerun.of(self._native, sql, params, options)
        return await self._result(call, lambda: call.sql(sql, params), "tables" in options, rerun)

    async def insert(
        self,
        table: str,
        data: Data | AsyncIterable[Any],
        columns: Sequence[str] | None = None,
        **options: Unpack[InsertOptions],
    ) -> InsertSummary:
        """Inserts rows or frames, or loads files. A plain generator runs off the loop, and an async one on it."""
        call = Call(self._native, options)
        with call.reporter as reporter, pulled(data) as source:
            task, steps = await _off_loop(lambda: call.insert(table, source, columns), call.deadline)
            return InsertSummary(**await wait_async(task, reporter, call.deadline, steps))

    def table(self, name: str, *, final: bool = False, settings: Mapping[str, object] | None = None) -> AsyncTable:
        """A table or view. Nothing is read yet."""
        return AsyncTable(self._native, name, final, settings)

    async def copy(self, table: str, to: ClientBase, **options: Unpack[CopyOptions]) -> CopySummary:
        """Copies a table to another client's server or database."""
        call = Call(self._native, options)
        with call.reporter as reporter:
            return CopySummary(**await wait_async(call.copy(table, to._native), reporter, call.deadline))

    async def session(self) -> AsyncClient:
        """A client on one connection of its own."""
        return AsyncClient(await wait_async(self._native.session()))

    async def ping(self) -> None:
        """Raises unless a server answers."""
        await wait_async(self._native.ping())

    async def close(self) -> None:
        """Refuses further calls."""
        self._native.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @staticmethod
    async def _result(
        call: Call, start: Callable[[], _native.Task[_native.Stream]], has_frames: bool, rerun: Rerun | None = None
    ) -> AsyncResult:
        task = await _off_loop(start) if has_frames else start()
        return AsyncResult(call.limited(await wait_async(task, call.reporter, call.deadline)), call.reporter, rerun)
