"""Starts the native work of each call. The blocking and the asyncio client differ only in how they wait for it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._errors import UsageError
from ._inputs import Input, paths_of, stream_of, table_of
from ._progress import Reporter
from ._waiting import Deadline, Steps


def connect(url: str | None, options: Mapping[str, object]) -> _native.Task[_native.Client]:
    keywords = dict(options)
    host, port = keywords.pop("host", None), keywords.pop("port", None)
    if host is not None or port is not None:
        if url is not None:
            raise UsageError("pass either a URL, or host and port")
        url = "localhost" if host is None else str(host)
        url = f"[{url}]" if url.count(":") > 1 and not set(url) & set("[/,") else url
        url += "" if port is None else f":{port}"
    url = os.environ.get("CLICKHOUSE_URL") if url is None else url
    if not url:
        raise UsageError("no server is named: pass a URL such as clickhouse://host, or set CLICKHOUSE_URL")
    return _native.connect(url, keywords)


class Call:
    """The keywords of one call, and the reporter of its progress."""

    def __init__(self, client: _native.Client, options: Mapping[str, Any]) -> None:
        self._client = client
        self._keywords = dict(options)
        self.reporter = Reporter(self._keywords.pop("progress", None))
        timeout = self._keywords.pop("timeout", None)
        self.deadline = None if timeout is None else Deadline(timeout)

    def limited(self, stream: _native.Stream) -> _native.Stream:
        """The timeout goes on while the result is read."""
        if self.deadline:
            stream.stop_after(self.deadline.seconds_left, self.deadline.message)
        return stream

    def query(self, sql: str, params: Mapping[str, object] | None) -> _native.Task[_native.Stream]:
        tables = {name: stream_of(data) for name, data in (self._keywords.get("tables") or {}).items()}
        keywords = self._keywords | {"params": params, "tables": tables}
        return _native.query(self._client, sql, self.reporter.meter, keywords)

    def sql(self, sql: str, params: Mapping[str, object] | None) -> _native.Task[_native.Stream]:
        tables = {name: table_of(data) for name, data in (self._keywords.get("tables") or {}).items()}
        keywords = self._keywords | {"params": params, "tables": tables}
        return _native.sql(self._client, sql, self.reporter.meter, keywords)

    def insert(
        self, table: str, data: object, columns: Sequence[str] | None
    ) -> tuple[_native.Task[dict[str, Any]], Steps | None]:
        keywords, meter = dict(self._keywords), self.reporter.meter
        columns = [columns] if isinstance(columns, str) else columns
        if not isinstance(cast := keywords.get("cast"), bool | None):
            keywords |= {"cast": None, "cast_columns": [cast] if isinstance(cast, str) else list(cast)}
        if paths := paths_of(data):
            if columns is not None:
                raise UsageError("columns: strings are the paths of files; write a row of one value as a tuple")
            return _native.load(self._client, table, paths, meter, keywords), None
        source = Input(data, columns, bool(keywords.get("create")), self.deadline)
        keywords |= {"total_rows": source.rows, "columns": columns and list(columns)}
        feed = _native.Feed() if source.rest else None
        task = _native.insert(self._client, table, source.first, feed, meter, keywords)
        return task, Steps(feed, source.rest) if feed and source.rest else None

    def copy(self, table: str, to: _native.Client) -> _native.Task[dict[str, Any]]:
        return _native.copy(self._client, table, to, self.reporter.meter, self._keywords)
