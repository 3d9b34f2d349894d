"""The blocking client."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from . import _calls, _native
from ._calls import Call
from ._rerun import Rerun
from ._result import Result
from ._summaries import CopySummary, InsertSummary, Summary, summary_of
from ._table import Table
from ._waiting import wait

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._options import CopyOptions, Data, InsertOptions, QueryOptions, SqlOptions


def connect(url: str | None = None, **options: object) -> Client:
    """Connects, so that a wrong host or password shows at once.

    Args:
        url: As `clickhouse://user:password@host:9000/database?option=value`. The default is `CLICKHOUSE_URL`.
            `CLICKHOUSE_USER` and `CLICKHOUSE_PASSWORD` fill in what it leaves out.
        **options: `host` and its native `port`, in the place of a URL. The URL's options, such as `user`, `password`,
            `database`, `secure`, `compression` or `pool_size`, and `settings`, a mapping of ClickHouse's settings for
            every statement. They outrank the URL.
    """
    return Client(wait(_calls.connect(url, options)))


def _result(call: Call, task: _native.Task[_native.Stream], rerun: Rerun | None = None) -> Result:
    return Result(call.limited(wait(task, call.reporter, call.deadline)), call.reporter, rerun)


class ClientBase:
    """What a client can do without waiting."""

    def __init__(self, native: _native.Client) -> None:
        self._native = native

    @property
    def server_version(self) -> tuple[int, int, int]:
        """As `(25, 8, 2)`."""
        return self._native.server_version

    def __repr__(self) -> str:
        return f"<arrowhouse.{type(self).__name__} {self._native.address}{' (session)' * self._native.is_session}>"


class Client(ClientBase):
    """A pool of connections, from `connect`. Many threads can share it, and after a fork it connects anew.

    No `SET`, `USE` or temporary table lasts from one statement to the next. A `session` keeps them. Every call
    releases the GIL while it waits, stops at Ctrl-C, and takes `progress=True` for a progress bar and a `timeout`
    in seconds.
    """

    def query(self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[QueryOptions]) -> Result:
        """Runs a query in ClickHouse's SQL, and returns once its first rows are there.

        Args:
            sql: One statement, with placeholders such as `{day:Date}`.
            params: The placeholders' values, which travel apart from the SQL.
            **options: `settings`, `tables`, `connections`, `query_id`, `quota_key`, `profile_events`, `progress`, and
                for the types `strings`, `plain_dictionaries`, `widen_decimals`, `json` and `portable`.
        """
        call = Call(self._native, options)
        return _result(call, call.query(sql, params))

    def execute(self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[QueryOptions]) -> Summary:
        """As `query`, but runs the statement to its end and discards its rows."""
        call = Call(self._native, options)
        with call.reporter as reporter:
            stream = _result(call, call.query(sql, params))._stream
            wait(stream.drain(), reporter)
        return summary_of(stream)

    def sql(self, sql: str, params: Mapping[str, object] | None = None, **options: Unpack[SqlOptions]) -> Result:
        """Runs DataFusion's SQL over the server's tables, frames and files. What can run on the server does.

        An `INSERT` or a `COPY` has run when this returns.

        Args:
            sql: Statements, of which the last gives the result. Its placeholders are written `$name`.
            params: The placeholders' values.
            **options: `tables` names further tables. A frame is held in memory. The server gets only the values that
                a join or filter compares: whole rows with `send_local_rows=True`, and nothing with `False`. Also
                `settings`, `pushdown`, `progress`, `memory_limit`, and the options of `insert` for text files.
        """
        call = Call(self._native, options)
        return _result(call, call.sql(sql, params), Rerun.of(self._native, sql, params, options))

    def insert(
        self, table: str, data: Data, columns: Sequence[str] | None = None, **options: Unpack[InsertOptions]
    ) -> InsertSummary:
        """Inserts rows or frames, or loads files. A value that its column's type would change is an error.

        Args:
            table: As `table` or `database.table`.
            data: A list or a generator of tuples, of dicts or of frames. A frame, a NumPy array or a dict of columns.
                Or files, folders and patterns, local or in S3.
            columns: The columns that the values of a tuple are for. The default is all that the table takes, in their
                order. Of dicts and frames, whose columns match by name, it picks these.
            **options: `create`, with `engine`, `order_by`, `partition_by`, `column_types` and `on_cluster`. For safe
                repeats, `atomic`, `replace`, `replace_where` and `deduplication_token`. For values that do not fit,
                `truncate_time`, `null_as_default`, `skip_unknown_columns` and `cast`. For files, `jobs`,
                `input_format`, `delimiter`, `header`, `skip_rows`, `encoding`, `date_format`, `decimal_comma` and
                `literal_backslashes`. Also `settings`, `query_id`, `timeout` and `progress`.
        """
        call = Call(self._native, options)
        with call.reporter as reporter:
            task, steps = call.insert(table, data, columns)
            return InsertSummary(**wait(task, reporter, call.deadline, steps))

    def table(self, name: str, *, final: bool = False, settings: Mapping[str, object] | None = None) -> Table:
        """A table or view, as `table` or `database.table`. Nothing is read yet. `final` reads it as if merged."""
        return Table(self._native, name, final, settings)

    def copy(self, table: str, to: ClientBase, **options: Unpack[CopyOptions]) -> CopySummary:
        """Copies a table to another client's server or database, a partition at a time. It is safe to repeat.

        The options are `to_table`, `create`, `engine`, `on_cluster`, `where`, `replace`, `replace_where`,
        `skip_existing`, `append`, `jobs` and `progress`.
        """
        call = Call(self._native, options)
        with call.reporter as reporter:
            return CopySummary(**wait(call.copy(table, to._native), reporter, call.deadline))

    def session(self) -> Client:
        """A client on one connection of its own, on which settings, `USE` and temporary tables last."""
        return Client(wait(self._native.session()))

    def ping(self) -> None:
        """Raises unless a server answers."""
        wait(self._native.ping())

    def close(self) -> None:
        """Refuses further calls. The connections close once the results that are open have ended."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
